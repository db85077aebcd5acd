//! faer, through its low-level calls, which allocate nothing.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::lu::partial_pivoting::solve::{solve_in_place, solve_in_place_scratch};
use faer::perm::PermRef;
use faer::traits::ComplexField;
use faer::{MatMut, MatRef, Par};

use crate::{Contender, Number, Shape, Work};

struct Faer<T> {
    shape: Shape,
    par: Par,
    data: Vec<T>,
    /// For each matrix, its order of rows and the inverse of that.
    orders: Vec<u32>,
    scratch: MemBuffer,
}

pub fn contender<T: Number + ComplexField>(shape: Shape) -> Box<dyn Contender<T>> {
    let par = if shape.threads == 1 { Par::Seq } else { Par::rayon(shape.threads) };
    let factor = lu_in_place_scratch::<u32, T>(shape.rows, shape.columns, par, Default::default());
    let scratch =
        MemBuffer::new(factor.or(solve_in_place_scratch::<u32, T>(shape.rows, shape.sides, par)));
    Box::new(Faer { shape, par, data: Vec::new(), orders: Vec::new(), scratch })
}

impl<T: Number + ComplexField> Contender<T> for Faer<T> {
    fn load(&mut self, matrices: &[T]) {
        matrices.clone_into(&mut self.data);
        self.orders.resize(2 * matrices.len() / self.shape.columns, 0);
    }

    fn run(&mut self, work: Work, sides: &mut [T]) {
        let Shape { rows, columns, sides: count, .. } = self.shape;
        let each =
            self.data.chunks_exact_mut(rows * columns).zip(self.orders.chunks_exact_mut(2 * rows));
        for (item, (matrix, orders)) in each.enumerate() {
            let ((order, inverse), stack) =
                (orders.split_at_mut(rows), MemStack::new(&mut self.scratch));
            if work != Work::Solve {
                let matrix = MatMut::from_column_major_slice_mut(matrix, rows, columns);
                lu_in_place(matrix, order, inverse, self.par, stack, Default::default());
            }
            if work != Work::Factor {
                let factors = MatRef::from_column_major_slice(matrix, rows, columns);
                let own = MatMut::from_column_major_slice_mut(
                    &mut sides[item * rows * count..][..rows * count],
                    rows,
                    count,
                );
                // SAFETY: the factorization wrote a permutation and its inverse.
                let order = unsafe { PermRef::new_unchecked(order, inverse, rows) };
                solve_in_place(factors, factors, order, own, self.par, stack);
            }
        }
    }

    fn last(&self) -> (Vec<T>, Vec<usize>) {
        let Shape { rows, columns, .. } = self.shape;
        let order = &self.orders[self.orders.len() - 2 * rows..][..rows];
        (
            self.data[self.data.len() - rows * columns..].to_vec(),
            order.iter().map(|&row| row as usize).collect(),
        )
    }
}
