//! Plain one-hot and iota, and differential checks of the vertices and plans against them.

mod buffer;
mod iota;
mod one_hot;

use arbitrary::{Result, Unstructured};
pub use buffer::Buffer;
pub use iota::{check_iota_plan, check_iota_vertex, exact_number};
pub use one_hot::{check_one_hot_plan, check_one_hot_vertex};
use tilekit::Options;
use tilekit::encode::{IotaParams, IotaPlan, OneHotParams, OneHotPlan, ScalarType};

/// Any sizes give a plan exactly when the output could exist.
pub fn check_planners(u: &mut Unstructured) -> Result<()> {
    let mut size =
        || -> Result<usize> { Ok(u.arbitrary::<usize>()? >> u.int_in_range(0..=usize::BITS - 1)?) };
    let (rows, classes, inner) = (size()?, size()?, size()?);
    let options = u.arbitrary::<Options>()?.threads(u.int_in_range(1..=200)?);
    let output_type = *u.choose(ScalarType::ALL)?;
    let fits = |shape: &[usize]| {
        let bytes =
            shape.iter().fold(output_type.size() as u128, |n, &e| n.saturating_mul(e as u128));
        bytes <= isize::MAX as u128
    };

    let params = OneHotParams::along_axis(&[rows, inner], 1, classes, output_type).unwrap();
    let plan = OneHotPlan::new(&params, &options);
    assert_eq!(plan.is_ok(), fits(&[rows, classes, inner]) && u32::try_from(classes).is_ok());
    if let Ok(plan) = plan {
        assert!((1..=options.threads).contains(&plan.threads()));
        assert!(format!("{plan} {} {}", plan.program(), plan.estimate()).contains("parallel.rows"));
    }
    let plan = IotaPlan::new(&IotaParams::new(rows, output_type), &options);
    assert_eq!(plan.is_ok(), fits(&[rows]));
    if let Ok(plan) = plan {
        assert!((1..=options.threads).contains(&plan.threads()));
        assert!(format!("{plan} {} {}", plan.program(), plan.estimate()).contains("bypass_cache"));
    }
    Ok(())
}
