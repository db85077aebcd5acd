//! Solves a linear system, then factors a batch of small matrices in place with a reusable plan.

use tilekit::lu::{self, Outputs, Params, Pivoting, Plan, Status};
use tilekit::{Options, View, ViewMut};

fn main() -> tilekit::Result<()> {
    let a = [2.0f32, 1.0, -1.0, -3.0, -1.0, 2.0, -2.0, 1.0, 2.0];
    let lu = lu::factor(View::new(&a, [3, 3])?, Pivoting::Partial, &Options::new())?;
    let mut x = [8.0, -11.0, -3.0];
    lu.solve_vector(&mut x)?;
    println!("x = {x:.4?}, determinant {:.4}", lu.determinant()?.value);
    println!("it has lost about {:.1} digits", -lu.rcond()?.log10());

    let params = Params::new(3, 2, 2).pivoting(Pivoting::None).growth(true);
    let plan = Plan::new(&params, &Options::new())?;
    let mut scratch = plan.scratch()?;
    let mut batch = [[2.0, 1.0, 6.0, 8.0], [1e-6, 1.0, 1.0, 1.0], [0.0, 1.0, 1.0, 0.0]];
    let (mut pivots, mut statuses) = ([0; 6], [Status::default(); 3]);
    let matrices = ViewMut::new(batch.as_flattened_mut(), params.shape())?;
    plan.run_in_place(Outputs::new(matrices, &mut pivots, &mut statuses), &mut scratch.context())?;
    for (factors, status) in batch.iter().zip(statuses) {
        println!("{factors:?}: {status:?}");
    }
    Ok(())
}
