//! Iota against whole-number arithmetic.

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::encode::{Iota, Region};
use tilekit::encode::{IotaParams, IotaPlan, ScalarType, Sequence, Value};

use super::Buffer;
use crate::{cases, runs};

/// `start + position · step`, rounded once to `to`. `None` if that type cannot have the sequence.
pub fn exact_number(to: ScalarType, start: Value, step: Value, position: usize) -> Option<Value> {
    match (start, step) {
        (Value::Int(start), Value::Int(step)) => {
            let number = i128::from(start) + position as i128 * i128::from(step);
            let number = match to {
                ScalarType::U8 => u8::try_from(number).ok()?.into(),
                ScalarType::U32 => u32::try_from(number).ok()?.into(),
                ScalarType::I32 => i32::try_from(number).ok()?.into(),
                _ => i64::try_from(number).ok()?,
            };
            Some(Value::Int(number))
        }
        (Value::Float(start), Value::Float(step)) if start.is_finite() && step.is_finite() => {
            let (step, step_exponent) = decompose(step as f32);
            Some(Value::from(round(
                to,
                add(decompose(start as f32), (step * position as i128, step_exponent)),
            )))
        }
        _ => None,
    }
}

/// A whole number times a power of two.
type Dyadic = (i128, i32);

fn decompose(value: f32) -> Dyadic {
    let (field, fraction) = ((value.to_bits() >> 23 & 0xFF) as i32, value.to_bits() & 0x7F_FFFF);
    let whole = i128::from(if field == 0 { fraction } else { fraction | 1 << 23 });
    (if value < 0.0 { -whole } else { whole }, field.max(1) - 150)
}

/// A term far below the other's last bit only breaks ties, so the gap between them may be narrowed.
fn add(start: Dyadic, product: Dyadic) -> Dyadic {
    if start.0 == 0 || product.0 == 0 {
        return if start.0 == 0 { product } else { start };
    }
    let (high, low, widest) =
        if start.1 > product.1 { (start, product, 100) } else { (product, start, 60) };
    let gap = (high.1 - low.1).min(widest);
    ((high.0 << gap) + low.0, high.1 - gap)
}

fn round(to: ScalarType, (whole, exponent): Dyadic) -> f32 {
    let (digits, least_exponent, most) = match to {
        ScalarType::F16 => (11, -24, 65504.0),
        ScalarType::Bf16 => (8, -133, f32::MAX),
        _ => (24, -149, f32::MAX),
    };
    let size = whole.unsigned_abs();
    let cut =
        (128 - size.leading_zeros() as i32 - digits).max(least_exponent - exponent).clamp(0, 127);
    let (kept, rest) = (size >> cut, size % (1 << cut));
    let kept = kept + u128::from(2 * rest + kept % 2 > 1 << cut);
    let size = kept as f64 * f64::from_bits(((1023 + exponent + cut) as u64) << 52);
    (if size > most.into() { f32::INFINITY } else { size as f32 }) * whole.signum() as f32
}

fn arbitrary_terms(u: &mut Unstructured, to: ScalarType) -> Result<[Value; 2]> {
    let mut term = || -> Result<Value> {
        if !matches!(to, ScalarType::F32 | ScalarType::F16 | ScalarType::Bf16) {
            let edge =
                *u.choose(&[0, 0, 0, 0, 0, 255, i32::MAX.into(), u32::MAX.into(), i64::MIN])?;
            let near = i64::from(u.arbitrary::<i16>()?) >> u.int_in_range(0..=15)?;
            return Ok(Value::Int(edge.wrapping_add(near)));
        }
        // Few significant bits make ties, and a tiny other term then decides them.
        let whole = (u.arbitrary::<i32>()? >> u.int_in_range(7..=31)?) as f32;
        Ok(<Value as From<f32>>::from(match u.int_in_range(0..=9)? {
            0 => *u.choose(&cases::SPECIAL_VALUES)?,
            1 => u.arbitrary()?,
            2 | 3 => whole * 2f32.powi(u.int_in_range(-70..=0)?),
            4..=6 => whole * 2f32.powi(u.int_in_range(-24..=4)?),
            _ => whole,
        }))
    };
    Ok([term()?, term()?])
}

/// Whether `to` has the first `len` numbers.
fn is_valid(to: ScalarType, [start, step]: [Value; 2], len: usize) -> bool {
    let is_empty = len == 0 && matches!(start, Value::Int(_));
    is_empty
        || [0, len.saturating_sub(1)].iter().all(|&at| exact_number(to, start, step, at).is_some())
}

/// The vertex, with any regions, strides and workers.
pub fn check_iota_vertex(u: &mut Unstructured) -> Result<()> {
    let IotaParams { len, output_type, .. } = u.arbitrary()?;
    let [start, step] = arbitrary_terms(u, output_type)?;
    let (mut regions, mut free) = (Vec::new(), 0);
    for _ in 0..u.int_in_range(0..=4)? {
        let offset = u.int_in_range(free..=len.min(free + 9))?;
        let position = u.int_in_range(0..=1 << 28)? >> u.int_in_range(0..=28)?;
        regions.push(Region { offset, len: u.int_in_range(0..=len - offset)?, position });
        free = offset + regions[regions.len() - 1].len;
    }
    let end = regions
        .iter()
        .filter(|region| region.len > 0)
        .map(|region| region.position + region.len)
        .max();
    let valid = is_valid(output_type, [start, step], end.unwrap_or(0));

    let (level, workers, bypass) = (cases::level(u)?, u.int_in_range(1..=7)?, u.arbitrary()?);
    let mut output = Buffer::arbitrary(u, output_type, [len, 1, 1])?;
    let vertex = Iota::new(Sequence::new(start, step), &regions, output.view());
    assert_eq!(vertex.is_ok(), valid, "{start:?} {step:?} {regions:?}");
    if let Ok(mut vertex) = vertex.map(|vertex| vertex.bypass_cache(bypass)) {
        Worker::all(workers).for_each(|worker| vertex.run(level, worker));
    }
    output.assert_holds(|[at, ..]| {
        let region =
            regions.iter().find(|r| valid && (r.offset..r.offset + r.len).contains(&at))?;
        exact_number(output_type, start, step, region.position + at - region.offset)
    });
    Ok(())
}

/// Any plan, on any threads.
pub fn check_iota_plan(u: &mut Unstructured) -> Result<()> {
    let plan: IotaPlan = u.arbitrary()?;
    let IotaParams { len, output_type, .. } = *plan.params();
    let [start, step] = arbitrary_terms(u, output_type)?;
    let mut output = Buffer::arbitrary(u, output_type, [len, 1, 1])?;
    let result = runs::shuffled(0, u.int_in_range(1..=3)?, u.arbitrary()?, |context| {
        plan.run(Sequence::new(start, step), output.view(), context)
    });
    assert_eq!(result.is_ok(), is_valid(output_type, [start, step], len), "{start:?} {step:?}");
    output.assert_holds(|[at, ..]| {
        exact_number(output_type, start, step, at).filter(|_| result.is_ok())
    });
    Ok(())
}
