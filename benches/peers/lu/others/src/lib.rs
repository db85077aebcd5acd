//! The other libraries, each factoring column-major square matrices in place.

use std::ffi::{OsStr, c_int};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::{MatMut, Par};
use libloading::Library;
use nalgebra::{DMatrix, DVector, SMatrix, SVector};

/// A library that is ready to factor a run of `n`×`n` matrices.
pub trait Contender: Send {
    /// Takes fresh input. Not timed.
    fn load(&mut self, matrices: &[f32]);
    /// Factors all of it.
    fn factor(&mut self);
    /// The last matrix's packed factors, and the row of the input that each of their rows came from.
    fn last(&self) -> (Vec<f32>, Vec<usize>);
}

/// The row order that a list of zero-based swaps leaves.
pub fn order_after(swaps: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..swaps.len()).collect();
    for (step, row) in swaps.enumerate() {
        order.swap(step, row);
    }
    order
}

struct Faer {
    n: usize,
    par: Par,
    data: Vec<f32>,
    order: Vec<u32>,
    inverse: Vec<u32>,
    scratch: MemBuffer,
}

pub fn faer(n: usize, threads: usize) -> Box<dyn Contender> {
    let par = if threads == 1 { Par::Seq } else { Par::rayon(threads) };
    let scratch = MemBuffer::new(lu_in_place_scratch::<u32, f32>(n, n, par, Default::default()));
    Box::new(Faer { n, par, data: Vec::new(), order: vec![0; n], inverse: vec![0; n], scratch })
}

impl Contender for Faer {
    fn load(&mut self, matrices: &[f32]) {
        matrices.clone_into(&mut self.data);
    }

    fn factor(&mut self) {
        for matrix in self.data.chunks_exact_mut(self.n * self.n) {
            let matrix = MatMut::from_column_major_slice_mut(matrix, self.n, self.n);
            let stack = MemStack::new(&mut self.scratch);
            lu_in_place(
                matrix,
                &mut self.order,
                &mut self.inverse,
                self.par,
                stack,
                Default::default(),
            );
        }
    }

    fn last(&self) -> (Vec<f32>, Vec<usize>) {
        let factors = self.data[self.data.len() - self.n * self.n..].to_vec();
        (factors, self.order.iter().map(|&row| row as usize).collect())
    }
}

type Getrf = unsafe extern "C" fn(&c_int, &c_int, *mut f32, &c_int, *mut c_int, &mut c_int);
type SetThreads = unsafe extern "C" fn(c_int);

/// `sgetrf` from a shared library: SciPy's OpenBLAS, or the MKL inside PyTorch.
#[derive(Clone)]
pub struct Lapack {
    getrf: Getrf,
    set_threads: SetThreads,
    n: usize,
    threads: usize,
    data: Vec<f32>,
    pivots: Vec<c_int>,
}

impl Lapack {
    pub fn open(path: &OsStr, getrf: &str, set_threads: &str) -> Result<Self, libloading::Error> {
        // SAFETY: the caller names a LAPACK library and two of its functions with these
        // signatures. It is never unloaded, so the pointers stay valid.
        let (getrf, set_threads) = unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            (*library.get(getrf.as_bytes())?, *library.get(set_threads.as_bytes())?)
        };
        Ok(Self { getrf, set_threads, n: 0, threads: 1, data: Vec::new(), pivots: Vec::new() })
    }

    pub fn sized(&self, n: usize, threads: usize) -> Box<dyn Contender> {
        Box::new(Self { n, threads, pivots: vec![0; n], ..self.clone() })
    }
}

impl Contender for Lapack {
    fn load(&mut self, matrices: &[f32]) {
        // SAFETY: any positive count is valid.
        unsafe { (self.set_threads)(self.threads as c_int) };
        matrices.clone_into(&mut self.data);
    }

    fn factor(&mut self) {
        let n = self.n as c_int;
        for matrix in self.data.chunks_exact_mut(self.n * self.n) {
            // SAFETY: the matrix has n×n elements and the pivots have n.
            unsafe {
                (self.getrf)(&n, &n, matrix.as_mut_ptr(), &n, self.pivots.as_mut_ptr(), &mut 0)
            };
        }
    }

    fn last(&self) -> (Vec<f32>, Vec<usize>) {
        let factors = self.data[self.data.len() - self.n * self.n..].to_vec();
        (factors, order_after(self.pivots.iter().map(|&row| row as usize - 1)))
    }
}

/// nalgebra's heap matrices.
struct Dynamic {
    n: usize,
    input: Vec<DMatrix<f32>>,
    output: Vec<nalgebra::LU<f32, nalgebra::Dyn, nalgebra::Dyn>>,
}

impl Contender for Dynamic {
    fn load(&mut self, matrices: &[f32]) {
        let each = matrices.chunks_exact(self.n * self.n);
        self.input =
            each.map(|matrix| DMatrix::from_column_slice(self.n, self.n, matrix)).collect();
        self.output.clear();
    }

    fn factor(&mut self) {
        self.output.extend(self.input.drain(..).map(DMatrix::lu));
    }

    fn last(&self) -> (Vec<f32>, Vec<usize>) {
        let lu = self.output.last().expect("at least one matrix");
        let mut order = DVector::from_fn(self.n, |row, _| row);
        lu.p().permute_rows(&mut order);
        (lu.lu_internal().as_slice().to_vec(), order.as_slice().to_vec())
    }
}

/// nalgebra with the size known at compile time, where that is practical.
pub fn nalgebra(n: usize) -> Box<dyn Contender> {
    macro_rules! fixed {
        ($n:literal) => {{
            #[derive(Default)]
            struct Fixed {
                input: Vec<f32>,
                output: Vec<nalgebra::LU<f32, nalgebra::Const<$n>, nalgebra::Const<$n>>>,
            }
            impl Contender for Fixed {
                fn load(&mut self, matrices: &[f32]) {
                    matrices.clone_into(&mut self.input);
                    self.output.clear();
                }

                fn factor(&mut self) {
                    let each = self.input.chunks_exact($n * $n);
                    self.output
                        .extend(each.map(|a| SMatrix::<f32, $n, $n>::from_column_slice(a).lu()));
                }

                fn last(&self) -> (Vec<f32>, Vec<usize>) {
                    let lu = self.output.last().expect("at least one matrix");
                    let mut order = SVector::<usize, $n>::from_fn(|row, _| row);
                    lu.p().permute_rows(&mut order);
                    (lu.lu_internal().as_slice().to_vec(), order.as_slice().to_vec())
                }
            }
            Box::new(Fixed::default())
        }};
    }
    match n {
        4 => fixed!(4),
        8 => fixed!(8),
        16 => fixed!(16),
        32 => fixed!(32),
        _ => Box::new(Dynamic { n, input: Vec::new(), output: Vec::new() }),
    }
}
