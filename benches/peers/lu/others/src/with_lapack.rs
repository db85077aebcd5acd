//! `getrf` and `getrs` from a shared library: SciPy's OpenBLAS, or the MKL inside PyTorch.

use std::ffi::{OsStr, c_int};

use libloading::Library;

use crate::{Contender, Number, Shape, Work, order_after};

type Getrf<T> = unsafe extern "C" fn(&c_int, &c_int, *mut T, &c_int, *mut c_int, &mut c_int);
type Getrs<T> = unsafe extern "C" fn(
    &u8,
    &c_int,
    &c_int,
    *const T,
    &c_int,
    *const c_int,
    *mut T,
    &c_int,
    &mut c_int,
    usize,
);
type SetThreads = unsafe extern "C" fn(c_int);

pub struct Lapack<T> {
    getrf: Getrf<T>,
    getrs: Getrs<T>,
    set_threads: SetThreads,
    shape: Shape,
    data: Vec<T>,
    pivots: Vec<c_int>,
}

impl<T: Number> Lapack<T> {
    /// `symbol` turns a name such as `sgetrf` into the library's.
    pub fn open(
        path: &OsStr,
        symbol: fn(&str) -> String,
        set_threads: &str,
        shape: Shape,
    ) -> Result<Self, libloading::Error> {
        let [getrf, getrs] = ["getrf", "getrs"].map(|name| symbol(&format!("{}{name}", T::LETTER)));
        // SAFETY: the caller names a LAPACK library, whose functions have these signatures. It is
        // never unloaded, so the pointers stay valid.
        let (getrf, getrs, set_threads) = unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            (
                *library.get(getrf.as_bytes())?,
                *library.get(getrs.as_bytes())?,
                *library.get(set_threads.as_bytes())?,
            )
        };
        Ok(Self { getrf, getrs, set_threads, shape, data: Vec::new(), pivots: Vec::new() })
    }
}

impl<T: Number> Contender<T> for Lapack<T> {
    fn load(&mut self, matrices: &[T]) {
        // SAFETY: any positive count is valid.
        unsafe { (self.set_threads)(self.shape.threads as c_int) };
        matrices.clone_into(&mut self.data);
        self.pivots.resize(matrices.len() / self.shape.rows, 0);
    }

    fn run(&mut self, work: Work, sides: &mut [T]) {
        let Shape { rows, columns, sides: count, .. } = self.shape;
        let [m, n, k] = [rows, columns, count].map(|size| size as c_int);
        let each =
            self.data.chunks_exact_mut(rows * columns).zip(self.pivots.chunks_exact_mut(columns));
        for (item, (matrix, pivots)) in each.enumerate() {
            let (matrix, pivots) = (matrix.as_mut_ptr(), pivots.as_mut_ptr());
            if work != Work::Solve {
                // SAFETY: the matrix has m × n elements, and there are n pivots.
                unsafe { (self.getrf)(&m, &n, matrix, &m, pivots, &mut 0) };
            }
            if work != Work::Factor {
                let own = sides[item * rows * count..][..rows * count].as_mut_ptr();
                // SAFETY: the factors and pivots are `getrf`'s, and the sides have m × k elements.
                unsafe { (self.getrs)(&b'N', &n, &k, matrix, &m, pivots, own, &m, &mut 0, 1) };
            }
        }
    }

    fn last(&self) -> (Vec<T>, Vec<usize>) {
        let Shape { rows, columns, .. } = self.shape;
        let swaps = self.pivots[self.pivots.len() - columns..].iter().map(|&row| row as usize - 1);
        (self.data[self.data.len() - rows * columns..].to_vec(), order_after(rows, swaps))
    }
}
