//! The other libraries, each working in place on a run of column-major matrices.

mod with_faer;
mod with_lapack;
mod with_nalgebra;

pub use with_lapack::Lapack;

/// The sizes of each matrix and of its right-hand sides.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub sides: usize,
    pub threads: usize,
}

/// What to do with each matrix, before going on to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Factor,
    /// With the factors that `Factor` left.
    Solve,
    Both,
}

/// A library that is ready to work on matrices of one shape.
pub trait Contender<T>: Send {
    /// Takes fresh matrices. Not timed.
    fn load(&mut self, matrices: &[T]);
    /// Replaces `sides` with the solutions, if it solves.
    fn run(&mut self, work: Work, sides: &mut [T]);
    /// The last matrix's packed factors, and the row of the input that each of their rows came from.
    fn last(&self) -> (Vec<T>, Vec<usize>);
}

/// `f32` or `f64`. Its methods are not generic, so the libraries compile in this crate.
pub trait Number: Copy + Default + Send + Into<f64> + 'static {
    /// The letter that LAPACK's names begin with.
    const LETTER: char;
    const EPSILON: f64;

    fn round(value: f64) -> Self;
    fn faer(shape: Shape) -> Box<dyn Contender<Self>>;
    fn nalgebra(shape: Shape) -> Box<dyn Contender<Self>>;
}

macro_rules! number {
    ($type:ident, $letter:literal) => {
        impl Number for $type {
            const LETTER: char = $letter;
            const EPSILON: f64 = $type::EPSILON as f64;

            fn round(value: f64) -> Self {
                value as $type
            }

            #[inline(never)]
            fn faer(shape: Shape) -> Box<dyn Contender<Self>> {
                with_faer::contender(shape)
            }

            #[inline(never)]
            fn nalgebra(shape: Shape) -> Box<dyn Contender<Self>> {
                with_nalgebra::contender(shape)
            }
        }
    };
}

number!(f32, 's');
number!(f64, 'd');

/// The order that a list of zero-based swaps leaves so many rows in.
pub fn order_after(rows: usize, swaps: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows).collect();
    for (step, row) in swaps.enumerate() {
        order.swap(step, row);
    }
    order
}
