//! Smoothed one-hot targets for a padded batch, and a ramp of positions.

use tilekit::encode::{OneHotParams, OneHotPlan, OutOfRange, ScalarType, Sequence, iota};
use tilekit::{Context, Options, ViewMut, f16};

fn main() -> tilekit::Result<()> {
    let labels = [2i64, 0, -100];
    let params =
        OneHotParams::new(labels.len(), 4, ScalarType::F32).out_of_range(OutOfRange::AllOff);
    let plan = OneHotPlan::new(&params, &Options::new())?;
    let mut targets = [0f32; 12];
    let output = ViewMut::new(&mut targets, [3, 4])?;
    plan.run(&labels, 0.925, 0.025, output, &mut Context::new(&mut []))?;
    println!("{plan}");
    for (label, row) in labels.iter().zip(targets.chunks(4)) {
        println!("{label:>5}: {row:?}");
    }

    let positions: Vec<f16> = iota(Sequence::new(2046, 1), 6, &Options::new())?;
    println!("each rounded once to f16: {positions:?}");
    Ok(())
}
