//! Macros for the portable back ends, whose vectors are `N` quarters of 128 bits.

/// An array of the `N` quarters that `$value` gives for each `$q`.
macro_rules! quarters {
    (|$q:ident| $value:expr) => {{
        let mut result = [bytemuck::Zeroable::zeroed(); N];
        for $q in 0..N {
            result[$q] = $value;
        }
        result
    }};
}

/// Defines binary methods quarter by quarter.
macro_rules! quarterwise {
    ($($method:ident -> $result:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[inline]
        fn $method(self, other: Self) -> $result<N> {
            $result(quarters!(|q| {
                let ($a, $b) = (self.0[q], other.0[q]);
                $value
            }))
        }
    )*};
}

macro_rules! portable_operators {
    ($type:ident: $($operator:ident $method:ident),*) => {$(
        impl<const N: usize> core::ops::$operator for $type<N> {
            type Output = Self;
            quarterwise!($method -> $type |a, b| a.$method(b););
        }
    )*};
}

/// Implements the masks for quarters of `$lanes` lanes.
macro_rules! portable_masks {
    ($lanes:literal) => {
        impl<const N: usize> MaskLanes for Mask<N> {
            type Float = Float<N>;
            type Int = Int<N>;

            methods! {
                fn select(self, if_true: Float<N>, if_false: Float<N>) -> Float<N> { Float(quarters!(|q| self.0[q].blend(if_true.0[q], if_false.0[q]))) }
                fn keep(self, value: Float<N>) -> Float<N> { Float(quarters!(|q| self.0[q] & value.0[q])) }
                fn not(self) -> Self { Self(quarters!(|q| !self.0[q])) }
                fn bits(self) -> u32 { (0..N).fold(0, |bits, q| bits | (self.0[q].move_mask() as u32) << ($lanes * q)) }
            }
        }
    };
}
