//! Log-probabilities in fixed point, wide enough for any sum of `f32` scores.

/// `high` counts units of this size. 2²⁵ frames of scores below 2¹²⁸ then fit an `i128`, twice over.
const UNIT: f64 = (1u32 << 28) as f64;

/// `high · UNIT + low`, where `low` stays within half a unit and so keeps 25 bits after the point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fixed {
    high: i128,
    low: f64,
}

/// A [`Fixed`] in scratch.
pub(super) type Words = [f32; 6];

impl Fixed {
    /// The logarithm of zero.
    pub(super) const NEVER: Self = Self { high: i128::MIN, low: 0.0 };
    /// The logarithm of one.
    pub(super) const CERTAIN: Self = Self { high: 0, low: 0.0 };

    /// Exact. Anything that is not finite is the logarithm of zero.
    pub(super) fn new(score: f32) -> Self {
        match f64::from(score) {
            low if low.abs() < UNIT / 2.0 => Self { high: 0, low },
            score if score.is_finite() => {
                let high = libm::round(score / UNIT);
                Self { high: high as i128, low: score - high * UNIT }
            }
            _ => Self::NEVER,
        }
    }

    pub(super) fn is_never(self) -> bool {
        self.high == i128::MIN
    }

    /// The logarithm of the product.
    pub(super) fn plus(self, other: Self) -> Self {
        if self.is_never() || other.is_never() {
            return Self::NEVER;
        }
        let low = self.low + other.low;
        let carry = i8::from(low > UNIT / 2.0) - i8::from(low < -UNIT / 2.0);
        Self {
            high: self.high.saturating_add(other.high).saturating_add(carry.into()),
            low: low - f64::from(carry) * UNIT,
        }
    }

    /// The difference, rounded only once it is taken. `other` is not the logarithm of zero.
    pub(super) fn minus(self, other: Self) -> f64 {
        match self.high.saturating_sub(other.high) {
            _ if self.is_never() => f64::NEG_INFINITY,
            0 => self.low - other.low,
            high => high as f64 * UNIT + (self.low - other.low),
        }
    }

    pub(super) fn exceeds(self, other: Self) -> bool {
        !self.is_never() && (other.is_never() || self.minus(other) > 0.0)
    }

    /// The logarithm of the sum or, if `best`, the larger.
    pub(super) fn combine(self, other: Self, best: bool) -> Self {
        let (larger, smaller) = if other.exceeds(self) { (other, self) } else { (self, other) };
        match smaller.minus(larger) {
            gap if gap > -40.0 && !best => {
                larger.plus(Self { high: 0, low: libm::log1p(libm::exp(gap)) })
            }
            _ => larger,
        }
    }

    pub(super) fn load([a, b, c, d, e, f]: Words) -> Self {
        Self { high: bytemuck::cast([a, b, c, d]), low: bytemuck::cast([e, f]) }
    }

    pub(super) fn words(self) -> Words {
        let ([a, b, c, d], [e, f]): ([f32; 4], [f32; 2]) =
            (bytemuck::cast(self.high), bytemuck::cast(self.low));
        [a, b, c, d, e, f]
    }
}
