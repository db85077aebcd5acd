//! tilekit, through its planned form.

use others::{Contender, order_after};
use tilekit::lu::{Outputs, Params, Pivoting, Plan, Status};
use tilekit::{Context, Options, Rayon, ViewMut};

pub struct Tilekit {
    plan: Plan,
    row_major: bool,
    data: Vec<f32>,
    pivots: Vec<u32>,
    statuses: Vec<Status>,
    scratch: Vec<u8>,
}

impl Tilekit {
    pub fn new(batch: usize, n: usize, threads: usize, pivoted: bool, row_major: bool) -> Self {
        let params = Params::new(batch, n, n).pivoting(if pivoted {
            Pivoting::Partial
        } else {
            Pivoting::None
        });
        let plan =
            Plan::new(&params, &Options::new().threads(threads)).expect("the case has a plan");
        let (pivots, statuses, scratch) =
            (vec![0; batch * n], vec![Status::default(); batch], vec![0; plan.scratch_bytes()]);
        Self { plan, row_major, data: Vec::new(), pivots, statuses, scratch }
    }

    /// Turns column-major matrices into this contender's order, or back.
    fn reorder(&self, matrices: &mut [f32]) {
        let n = self.plan.params().rows;
        for matrix in matrices.chunks_exact_mut(n * n).filter(|_| self.row_major) {
            (0..n).for_each(|i| (0..i).for_each(|j| matrix.swap(i * n + j, j * n + i)));
        }
    }
}

impl Contender for Tilekit {
    fn load(&mut self, matrices: &[f32]) {
        let mut data = std::mem::take(&mut self.data);
        matrices.clone_into(&mut data);
        self.reorder(&mut data);
        self.data = data;
    }

    fn factor(&mut self) {
        let shape @ [batch, n, _] = self.plan.params().shape();
        let mut context = Context::new(&mut self.scratch).executor(&Rayon);
        for matrices in self.data.chunks_exact_mut(batch * n * n) {
            let view = ViewMut::new(matrices, shape).expect("the chunk has this shape");
            let view = if self.row_major { view } else { view.permute([0, 2, 1]) };
            let outputs = Outputs::new(view, &mut self.pivots, &mut self.statuses);
            self.plan.run_in_place(outputs, &mut context).expect("the arguments fit the plan");
        }
    }

    fn last(&self) -> (Vec<f32>, Vec<usize>) {
        let n = self.plan.params().rows;
        let mut factors = self.data[self.data.len() - n * n..].to_vec();
        self.reorder(&mut factors);
        (factors, order_after(self.pivots[self.pivots.len() - n..].iter().map(|&row| row as usize)))
    }
}
