//! Cuts a vertex into parts that different threads can run at the same time.

use core::ops::Range;

use crate::{ArgumentError, Level, Worker};

/// A vertex whose work several threads can share. It is sealed.
///
/// Part `i` of `count` does what the vertex's own `run` does for `Worker::new(i, count)`, but it
/// borrows only the output that it writes. Splitting allocates nothing, and changes no bit of the
/// result. A vertex that is one chain of dependent steps does not implement this trait.
///
/// ```
/// # #[cfg(feature = "ctc")] {
/// use tilekit_codelets::ctc::{LogSoftmax, softmax_len};
/// use tilekit_codelets::{Level, Split, View};
///
/// let scores = View::new(&[0.0f32; 100 * 4], [100, 4])?.into();
/// let (mut peaks, mut sums, mut temp) = ([0.0; 100], [0.0; 100], vec![0.0; softmax_len(4)]);
/// let parts = LogSoftmax::new(scores, &mut peaks, Some(&mut sums), &mut temp)?.split(Level::detect(), 3)?;
/// std::thread::scope(|scope| {
///     for part in parts {
///         let mut scratch = vec![0.0; part.scratch_len()];
///         scope.spawn(move || part.run(&mut scratch).expect("the scratch is long enough"));
///     }
/// });
/// assert_eq!(sums, [4.0; 100]);
/// # }
/// # Ok::<(), tilekit_codelets::ArgumentError>(())
/// ```
pub trait Split: Sized + Send {
    /// What the vertex's `run` gives for one share.
    type Output;

    /// Exactly `count` parts, to be run with `level`. Some are empty if there is too little work.
    ///
    /// # Errors
    /// If `count` is zero.
    fn split(self, level: Level, count: usize) -> Result<Parts<Self>, ArgumentError> {
        ArgumentError::check(count > 0, "count", count, "at least one")?;
        let division = self.division(level, count);
        Ok(Parts::new(self, level, division, count))
    }

    /// How `workers` workers share the work.
    #[doc(hidden)]
    fn division(&self, level: Level, workers: usize) -> Division;

    /// The work before the border, which keeps the vertex's scratch, and the work from it on.
    #[doc(hidden)]
    fn cut(self, border: Border) -> (Self, Self);

    /// The words of scratch that the vertex needs and does not have.
    #[doc(hidden)]
    fn missing_scratch(&self) -> usize {
        0
    }

    /// The vertex's `run`, with the scratch that it was missing.
    #[doc(hidden)]
    fn run_with(&mut self, level: Level, worker: Worker, scratch: &mut [f32]) -> Self::Output;
}

/// A vertex's work as `len` indices along one of its axes, which workers cut at multiples of `grain`.
///
/// It cannot be named outside this crate, which seals [`Split`].
#[derive(Clone, Copy, Debug)]
pub struct Division {
    pub(crate) axis: usize,
    len: usize,
    grain: usize,
}

/// Where to cut a vertex: a multiple of its division's grain that lies before the end, or zero.
#[derive(Clone, Copy, Debug)]
pub struct Border {
    pub(crate) axis: usize,
    pub(crate) at: usize,
    /// Those of the level that the parts will run on.
    #[cfg_attr(not(feature = "conv"), allow(dead_code))]
    pub(crate) lanes: usize,
}

impl Division {
    /// For a vertex that is always cut along the same axis.
    #[inline]
    pub(crate) fn new(len: usize, grain: usize) -> Self {
        Self { axis: 0, len, grain }
    }

    #[inline]
    pub(crate) fn along(self, axis: usize) -> Self {
        Self { axis, ..self }
    }

    #[inline]
    pub(crate) fn share(self, worker: Worker) -> Range<usize> {
        worker.share(self.len, self.grain)
    }
}

/// A worker's indices of a vertex that is always cut along the same axis.
#[inline]
pub(crate) fn share(vertex: &impl Split, level: Level, worker: Worker) -> Range<usize> {
    vertex.division(level, worker.count()).share(worker)
}

/// The parts of a vertex, in the order of their workers. See [`Split`].
#[derive(Debug)]
pub struct Parts<V> {
    /// The work of the workers that are `left`, unless there are none.
    rest: Option<V>,
    left: Range<usize>,
    count: usize,
    level: Level,
    division: Division,
}

impl<V: Split> Parts<V> {
    /// `count` is at least one.
    pub(crate) fn new(vertex: V, level: Level, division: Division, count: usize) -> Self {
        Self { rest: Some(vertex), left: 0..count, count, level, division }
    }

    /// Where the share of worker `index` begins within the rest.
    fn border(&self, index: usize) -> Border {
        let start = |index| {
            self.division.share(Worker::new(index, self.count).expect("the worker is left")).start
        };
        Border {
            axis: self.division.axis,
            at: start(index) - start(self.left.start),
            lanes: self.level.lanes(),
        }
    }
}

impl<V: Split> Iterator for Parts<V> {
    type Item = Part<V>;

    fn next(&mut self) -> Option<Part<V>> {
        let mut vertex = self.rest.take()?;
        if self.left.len() > 1 {
            let (first, rest) = vertex.cut(self.border(self.left.start + 1));
            (vertex, self.rest) = (first, Some(rest));
        }
        self.left.start += 1;
        Some(Part { vertex, level: self.level })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<V: Split> DoubleEndedIterator for Parts<V> {
    fn next_back(&mut self) -> Option<Part<V>> {
        let mut vertex = self.rest.take()?;
        if self.left.len() > 1 {
            let (rest, last) = vertex.cut(self.border(self.left.end - 1));
            (self.rest, vertex) = (Some(rest), last);
        }
        self.left.end -= 1;
        Some(Part { vertex, level: self.level })
    }
}

impl<V: Split> ExactSizeIterator for Parts<V> {}

/// One worker's share of a vertex, which can be sent to another thread. See [`Split`].
#[derive(Debug)]
#[must_use = "a part does nothing until it is run"]
pub struct Part<V> {
    vertex: V,
    level: Level,
}

impl<V: Split> Part<V> {
    /// The words of scratch that [`run`](Self::run) needs. It is zero for a vertex without scratch,
    /// and for the first part, which keeps the scratch that the vertex was made with.
    pub fn scratch_len(&self) -> usize {
        self.vertex.missing_scratch()
    }

    /// Does the part's work. `scratch` may have any contents.
    ///
    /// # Errors
    /// If `scratch` is shorter than [`scratch_len`](Self::scratch_len).
    pub fn run(mut self, scratch: &mut [f32]) -> Result<V::Output, ArgumentError> {
        ArgumentError::check_length("scratch", scratch.len(), self.scratch_len())?;
        Ok(self.vertex.run_with(self.level, Worker::WHOLE, scratch))
    }

    /// The part as a vertex, for a scheduler that runs it bit by bit on the part's level.
    #[doc(hidden)]
    pub fn into_vertex(self) -> V {
        self.vertex
    }
}

/// The [`Split::Output`] and [`Split::run_with`] of a vertex without scratch.
#[allow(unused_macros, reason = "no operation may be enabled")]
macro_rules! runs_without_scratch {
    ($output:ty) => {
        type Output = $output;

        #[inline]
        fn run_with(&mut self, level: Level, worker: Worker, _: &mut [f32]) -> $output {
            self.run(level, worker)
        }
    };
}
