//! Macros that keep a back end to one line per operation.

/// Defines always-inlined methods whose bodies call the back end's intrinsics.
macro_rules! intrinsics {
    ($($(#[$mark:meta])* $($keyword:ident)+ ($($parameter:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        $(#[$mark])*
        $($keyword)+ ($($parameter)*) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: a back end's token and vectors exist only once its features are known to be
            // present. A method that takes a pointer is `unsafe` and leaves its validity to the caller.
            unsafe { $body }
        }
    )*};
}

/// Implements binary operators on a one-field wrapper through functions of the wrapped type.
macro_rules! operators {
    ($type:ty: $($operator:ident $method:ident $function:expr),* $(,)?) => {$(
        impl core::ops::$operator for $type {
            type Output = Self;
            intrinsics! {
                fn $method(self, other: Self) -> Self { Self($function(self.0, other.0)) }
            }
        }
    )*};
}

/// Defines `Vectors::enter` for a back end whose features are found at run time.
#[cfg(target_arch = "x86_64")]
macro_rules! enter_with {
    ($features:literal) => {
        #[inline(always)]
        fn enter<R>(self, body: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn featured<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // A caller with the same features could inline `featured`; it cannot inline this.
            #[inline(never)]
            unsafe fn boundary<R>(body: impl FnOnce() -> R) -> R {
                // SAFETY: the caller vouches for the features.
                unsafe { featured(body) }
            }
            // SAFETY: `self` exists only once these features are known to be present.
            unsafe { boundary(body) }
        }
    };
}

/// Defines methods that LLVM inlines once it has optimised them, which compiles faster than forcing
/// it to. The portable back ends have no target features that a call could lose.
macro_rules! methods {
    ($($($keyword:ident)+ ($($parameter:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline]
        $($keyword)+ ($($parameter)*) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: a method that takes a pointer is `unsafe` and leaves its validity to the caller.
            unsafe { $body }
        }
    )*};
}

/// Names a back end's counterpart for `f64`, which holds its token.
macro_rules! has_doubles {
    () => {
        #[cfg(feature = "f64")]
        type Doubles = super::doubles::Doubles<Self>;

        #[cfg(feature = "f64")]
        #[inline(always)]
        fn doubles(self) -> Self::Doubles {
            super::doubles::Doubles(self)
        }
    };
}
