//! tilekit, through its planned forms.

use others::{Contender, Number, Shape, Work, order_after};
use tilekit::lu::{
    FusedPlan, MixedPlan, Outputs, OutputsOf, Params, Pivoting, Plan, PlanOf, Real, Refinement,
    SolveParams, SolvePlanOf, SolveStatus, Status,
};
use tilekit::{Options, Rayon, Scratch, ViewMut};

const FITS: &str = "the arguments fit the plan";

/// Dense matrices as a view of `shape`.
#[inline(always)]
fn view<T: Copy>(
    data: &mut [T],
    shape @ [batch, rows, columns]: [usize; 3],
    row_major: bool,
) -> ViewMut<'_, T, 3> {
    match row_major {
        true => ViewMut::new(data, shape).expect(FITS),
        false => ViewMut::new(data, [batch, columns, rows]).expect(FITS).permute([0, 2, 1]),
    }
}

/// Writes each of some matrices, `lines` of `len` elements, transposed.
fn transpose<T: Copy>(from: &[T], [lines, len]: [usize; 2], to: &mut [T]) {
    for (from, to) in from.chunks_exact(lines * len).zip(to.chunks_exact_mut(lines * len)) {
        for first in (0..lines).step_by(16) {
            for at in 0..len {
                (first..lines.min(first + 16))
                    .for_each(|line| to[at * lines + line] = from[line * len + at]);
            }
        }
    }
}

pub struct Tilekit<T: Real> {
    factor: PlanOf<T>,
    solve: SolvePlanOf<T>,
    /// For batches of systems that it takes.
    fused: Option<FusedPlan<T>>,
    row_major: bool,
    data: Vec<T>,
    pivots: Vec<u32>,
    statuses: Vec<Status>,
    solve_statuses: Vec<SolveStatus>,
    scratch: Scratch,
}

impl<T: Real> Tilekit<T> {
    /// Each call of the library takes `batch` matrices.
    pub fn new(batch: usize, shape: Shape, pivoting: Pivoting, row_major: bool) -> Self {
        let (options, system) = (
            Options::new().threads(shape.threads),
            SolveParams::new(batch, shape.columns, shape.sides),
        );
        let params = Params::new(batch, shape.rows, shape.columns).pivoting(pivoting);
        let (factor, solve) = (
            PlanOf::new(&params, &options).expect(FITS),
            SolvePlanOf::new(&system, &options).expect(FITS),
        );
        let fused = FusedPlan::new(&system, &options).ok().filter(|_| batch > 1);
        let bytes = factor
            .scratch_bytes()
            .max(solve.scratch_bytes())
            .max(fused.as_ref().map_or(0, FusedPlan::scratch_bytes));
        Self {
            factor,
            solve,
            fused,
            row_major,
            data: Vec::new(),
            pivots: Vec::new(),
            statuses: vec![Status::default(); batch],
            solve_statuses: vec![SolveStatus::Ok; batch],
            scratch: Scratch::new(bytes).expect("there is memory"),
        }
    }
}

impl<T: Real + Number> Contender<T> for Tilekit<T> {
    fn load(&mut self, matrices: &[T]) {
        let [_, rows, columns] = self.factor.params().shape();
        matrices.clone_into(&mut self.data);
        if self.row_major {
            transpose(matrices, [columns, rows], &mut self.data);
        }
        self.pivots.resize(matrices.len() / rows, 0);
    }

    fn run(&mut self, work: Work, sides: &mut [T]) {
        let (shape @ [batch, rows, columns], count) =
            (self.factor.params().shape(), self.solve.params().columns);
        let context = &mut self.scratch.context().executor(&Rayon);
        let each = self
            .data
            .chunks_exact_mut(batch * rows * columns)
            .zip(self.pivots.chunks_exact_mut(batch * columns));
        for (call, (matrices, pivots)) in each.enumerate() {
            let mut matrices = view(matrices, shape, self.row_major);
            let fused = self.fused.as_ref().filter(|_| work == Work::Both);
            if work != Work::Solve && fused.is_none() {
                let outputs = OutputsOf::new(matrices.reborrow(), pivots, &mut self.statuses);
                self.factor.run_in_place(outputs, context).expect(FITS);
            }
            if work == Work::Factor {
                continue;
            }
            let own = view(
                &mut sides[call * batch * rows * count..][..batch * rows * count],
                [batch, rows, count],
                false,
            );
            match fused {
                Some(fused) => {
                    fused.run(T::input(matrices.as_view()), own, &mut self.solve_statuses, context)
                }
                None => self.solve.run(matrices.as_view(), pivots, own, context),
            }
            .expect(FITS);
        }
    }

    fn last(&self) -> (Vec<T>, Vec<usize>) {
        let [_, rows, columns] = self.factor.params().shape();
        let last = &self.data[self.data.len() - rows * columns..];
        let mut factors = last.to_vec();
        if self.row_major {
            transpose(last, [rows, columns], &mut factors);
        }
        (
            factors,
            order_after(
                rows,
                self.pivots[self.pivots.len() - columns..].iter().map(|&row| row as usize),
            ),
        )
    }
}

/// One `f64` system in mixed precision. Rounding the matrix is on the clock.
pub struct Mixed {
    factor: Plan,
    refine: MixedPlan,
    row_major: bool,
    data: Vec<f64>,
    factors: Vec<f32>,
    pivots: Vec<u32>,
    scratch: Scratch,
}

impl Mixed {
    pub fn new(Shape { rows: order, sides, threads, .. }: Shape, row_major: bool) -> Self {
        let options = Options::new().threads(threads);
        let factor = Plan::new(&Params::new(1, order, order), &options).expect(FITS);
        let refine = MixedPlan::new(&SolveParams::new(1, order, sides), &options).expect(FITS);
        let scratch = Scratch::new(factor.scratch_bytes().max(refine.scratch_bytes()))
            .expect("there is memory");
        Self {
            factor,
            refine,
            row_major,
            data: Vec::new(),
            factors: vec![0.0; order * order],
            pivots: vec![0; order],
            scratch,
        }
    }
}

impl Contender<f64> for Mixed {
    fn load(&mut self, matrices: &[f64]) {
        matrices.clone_into(&mut self.data);
        if self.row_major {
            transpose(matrices, [self.pivots.len(); 2], &mut self.data);
        }
    }

    fn run(&mut self, _: Work, sides: &mut [f64]) {
        let (shape, context) =
            (self.factor.params().shape(), &mut self.scratch.context().executor(&Rayon));
        self.factors.iter_mut().zip(&self.data).for_each(|(narrow, &wide)| *narrow = wide as f32);
        let (mut factors, mut status) =
            (view(&mut self.factors, shape, self.row_major), [Status::default()]);
        self.factor
            .run_in_place(Outputs::new(factors.reborrow(), &mut self.pivots, &mut status), context)
            .expect(FITS);
        let (matrix, mut outcome) =
            (view(&mut self.data, shape, self.row_major), [Refinement::default()]);
        let sides = view(sides, [1, shape[1], self.refine.params().columns], false);
        self.refine
            .run(matrix.as_view(), factors.as_view(), &self.pivots, sides, &mut outcome, context)
            .expect(FITS);
    }

    fn last(&self) -> (Vec<f64>, Vec<usize>) {
        unreachable!("it only solves")
    }
}
