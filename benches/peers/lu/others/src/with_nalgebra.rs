//! nalgebra, with the size known at compile time where that is practical.

use nalgebra::{
    Const, DMatrix, DMatrixViewMut, DVector, Dyn, LU, RealField, SMatrix, SVector, SVectorViewMut,
};

use crate::{Contender, Number, Shape, Work};

/// nalgebra's heap matrices.
struct Dynamic<T: RealField> {
    shape: Shape,
    input: Vec<DMatrix<T>>,
    output: Vec<LU<T, Dyn, Dyn>>,
}

impl<T: Number + RealField> Contender<T> for Dynamic<T> {
    fn load(&mut self, matrices: &[T]) {
        let Shape { rows, columns, .. } = self.shape;
        let each = matrices.chunks_exact(rows * columns);
        self.input = each.map(|matrix| DMatrix::from_column_slice(rows, columns, matrix)).collect();
        self.output.clear();
    }

    fn run(&mut self, work: Work, sides: &mut [T]) {
        let Shape { rows, sides: count, .. } = self.shape;
        self.output.extend(self.input.drain(..).map(DMatrix::lu));
        if work != Work::Factor {
            for (lu, own) in self.output.iter().zip(sides.chunks_exact_mut(rows * count)) {
                lu.solve_mut(&mut DMatrixViewMut::from_slice(own, rows, count));
            }
        }
    }

    fn last(&self) -> (Vec<T>, Vec<usize>) {
        let lu = self.output.last().expect("at least one matrix");
        let mut order = DVector::from_fn(self.shape.rows, |row, _| row);
        lu.p().permute_rows(&mut order);
        (lu.lu_internal().as_slice().to_vec(), order.as_slice().to_vec())
    }
}

pub fn contender<T: Number + RealField>(shape: Shape) -> Box<dyn Contender<T>> {
    macro_rules! fixed {
        ($($n:literal)*) => {$(if [shape.rows, shape.columns] == [$n; 2] && shape.sides <= 1 {
            struct Fixed<T: RealField> {
                input: Vec<T>,
                output: Vec<LU<T, Const<$n>, Const<$n>>>,
            }
            impl<T: Number + RealField> Contender<T> for Fixed<T> {
                fn load(&mut self, matrices: &[T]) {
                    matrices.clone_into(&mut self.input);
                    self.output.clear();
                }

                fn run(&mut self, work: Work, sides: &mut [T]) {
                    let each = self.input.chunks_exact($n * $n);
                    let factored = each.map(|a| SMatrix::<T, $n, $n>::from_column_slice(a).lu());
                    let sides = sides.chunks_exact_mut($n).map(SVectorViewMut::<T, $n>::from_slice);
                    match work {
                        Work::Factor => self.output.extend(factored),
                        Work::Solve => self.output.iter().zip(sides).for_each(|(lu, mut side)| _ = lu.solve_mut(&mut side)),
                        Work::Both => factored.zip(sides).for_each(|(lu, mut side)| _ = lu.solve_mut(&mut side)),
                    }
                }

                fn last(&self) -> (Vec<T>, Vec<usize>) {
                    let lu = self.output.last().expect("at least one matrix");
                    let mut order = SVector::<usize, $n>::from_fn(|row, _| row);
                    lu.p().permute_rows(&mut order);
                    (lu.lu_internal().as_slice().to_vec(), order.as_slice().to_vec())
                }
            }
            return Box::new(Fixed { input: Vec::new(), output: Vec::new() });
        })*};
    }
    fixed!(3 4 6 8 12 16 32);
    Box::new(Dynamic { shape, input: Vec::new(), output: Vec::new() })
}
