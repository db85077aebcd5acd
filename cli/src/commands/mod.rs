//! The subcommands. Each returns the text to print.

#[cfg(feature = "ctc")]
mod align;
#[cfg(feature = "conv")]
mod conv;
#[cfg(feature = "ctc")]
mod ctc_loss;
#[cfg(feature = "beam")]
mod decode;
#[cfg(feature = "ctc")]
mod demo;
#[cfg(feature = "lu")]
mod lu;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Shows the CTC loss, alignment and transcript of a built-in speech clip.
    #[cfg(feature = "ctc")]
    Demo,
    /// Computes the CTC loss and gradient of a batch.
    #[cfg(feature = "ctc")]
    CtcLoss(ctc_loss::Arguments),
    /// Finds when each word of a transcript is spoken, and writes subtitles.
    #[cfg(feature = "ctc")]
    Align(align::Arguments),
    /// Transcribes CTC scores by beam search.
    #[cfg(feature = "beam")]
    Decode(Box<decode::Arguments>),
    /// Factors a matrix, or a batch of matrices, into L and U, and solves or inverts.
    #[cfg(feature = "lu")]
    Lu(lu::Arguments),
    /// Runs a convolution or one of its gradients.
    #[cfg(feature = "conv")]
    Conv(conv::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<String> {
        match self {
            #[cfg(feature = "ctc")]
            Self::Demo => demo::run(),
            #[cfg(feature = "ctc")]
            Self::CtcLoss(arguments) => ctc_loss::run(&arguments),
            #[cfg(feature = "ctc")]
            Self::Align(arguments) => align::run(&arguments),
            #[cfg(feature = "beam")]
            Self::Decode(arguments) => decode::run(&arguments),
            #[cfg(feature = "lu")]
            Self::Lu(arguments) => lu::run(&arguments),
            #[cfg(feature = "conv")]
            Self::Conv(arguments) => conv::run(&arguments),
        }
    }
}
