//! Views of NumPy arrays. Whatever cannot be viewed as it is goes through `tilekit._inputs` first.

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{Element, PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tilekit::{Floats, FloatsMut, View, ViewMut, bf16, f16};

use crate::errors::{Result, value_error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F32,
    F16,
    Bf16,
    F64,
    I64,
    I32,
}

/// The types that are read from arrays. Every pattern of bits is a value of each.
pub trait Plain: Copy {
    const KIND: Kind;
}

macro_rules! plain {
    ($($type:ty: $kind:ident),*) => {$(
        impl Plain for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

plain!(f32: F32, f16: F16, bf16: Bf16, f64: F64, i64: I64, i32: I32);

/// An aligned array in the machine's byte order, whose strides are whole elements and not negative.
pub struct Array<'py> {
    array: Bound<'py, PyUntypedArray>,
    name: &'static str,
    pub kind: Kind,
}

fn kind_of(dtype: &Bound<PyArrayDescr>) -> Option<Kind> {
    let is_bf16 = || match dtype.names() {
        // How `tilekit._inputs` passes PyTorch's.
        Some(names) => names == ["bfloat16"],
        None => dtype.getattr("name").is_ok_and(|name| name.eq("bfloat16").unwrap_or(false)),
    };
    let kind = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 4) => Kind::F32,
        (b'f', 2) => Kind::F16,
        (b'V', 2) if is_bf16() => Kind::Bf16,
        (b'f', 8) => Kind::F64,
        (b'i', 8) => Kind::I64,
        (b'i', 4) => Kind::I32,
        _ => return None,
    };
    (dtype.is_native_byteorder() != Some(false)).then_some(kind)
}

impl<'py> Array<'py> {
    fn as_it_is(object: &Bound<'py, PyAny>, name: &'static str, kinds: &[Kind]) -> Option<Self> {
        let array = object.cast::<PyUntypedArray>().ok()?;
        let dtype = array.dtype();
        let (kind, size) = (kind_of(&dtype).filter(|kind| kinds.contains(kind))?, dtype.itemsize());
        let own = Self { array: array.clone(), name, kind };
        let is_forward = |(&extent, &stride): (&usize, &isize)| {
            extent <= 1 || usize::try_from(stride).is_ok_and(|stride| stride.is_multiple_of(size))
        };
        let is_viewable = own.data().addr().is_multiple_of(size)
            && array.shape().iter().zip(array.strides()).all(is_forward);
        (is_viewable || array.is_empty()).then_some(own)
    }

    fn new(
        object: &Bound<'py, PyAny>,
        name: &'static str,
        kinds: &[Kind],
        converter: &str,
    ) -> Result<Self> {
        if let Some(array) = Self::as_it_is(object, name, kinds) {
            return Ok(array);
        }
        let converted =
            object.py().import("tilekit._inputs")?.call_method1(converter, (object, name))?;
        Self::as_it_is(&converted, name, kinds)
            .ok_or_else(|| value_error(format!("{name} cannot be viewed as {kinds:?}")))
    }

    /// For f32, f16 or bf16. Other numbers become f32.
    pub fn of_floats(object: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        Self::new(object, name, &[Kind::F32, Kind::F16, Kind::Bf16], "floats")
    }

    /// The same, but f64 stays as it is.
    pub fn of_reals(object: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        Self::new(object, name, &[Kind::F32, Kind::F16, Kind::Bf16, Kind::F64], "viewable")
    }

    pub fn of_integers(object: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        Self::new(object, name, &[Kind::I64, Kind::I32], "integers")
    }

    /// For floats that a call will write, in memory that PyTorch has just allocated.
    pub fn of_output(object: &Bound<'py, PyAny>, name: &'static str) -> Result<Self> {
        let array = Self::as_it_is(object, name, &[Kind::F32, Kind::F16, Kind::Bf16])
            .ok_or_else(|| value_error(format!("{name} cannot be written in place")))?;
        #[cfg(target_os = "linux")]
        array.prefer_huge_pages();
        Ok(array)
    }

    /// As NumPy does for its own arrays. Faults on small pages take longer than most kernels.
    #[cfg(target_os = "linux")]
    fn prefer_huge_pages(&self) {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = self.array.len().saturating_mul(self.array.dtype().itemsize());
        if bytes >= 2 * HUGE_PAGE {
            let skipped = self.data().addr().next_multiple_of(HUGE_PAGE) - self.data().addr();
            let first = self.data().wrapping_add(skipped).cast();
            let len = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: this advice changes neither the contents of memory nor the access to it.
            unsafe { libc::madvise(first, len, libc::MADV_HUGEPAGE) };
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    fn data(&self) -> *mut u8 {
        // SAFETY: the pointer is that of a live array object, and the GIL is held.
        unsafe { (*self.array.as_array_ptr()).fields.data.cast() }
    }

    /// Its layout in `N` axes, with leading ones added, and the elements from its first to its last.
    fn layout<T: Plain, const N: usize>(&self) -> Result<Layout<T, N>> {
        let Some(added) = N.checked_sub(self.shape().len()).filter(|_| self.kind == T::KIND) else {
            let (name, shape, kind) = (self.name, self.shape(), self.kind);
            return Err(value_error(format!(
                "{name} is {kind:?} of shape {shape:?}, expected {:?} in at most {N} dimensions",
                T::KIND
            )));
        };
        let (mut shape, mut strides, mut len) = ([1; N], [0; N], 1);
        shape[added..].copy_from_slice(self.shape());
        if self.array.is_empty() {
            return Ok(Layout { first: std::ptr::dangling_mut(), len: 0, shape, strides });
        }
        for (axis, &stride) in (added..).zip(self.array.strides()) {
            if shape[axis] > 1 {
                strides[axis] = stride as usize / size_of::<T>();
                len += (shape[axis] - 1) * strides[axis];
            }
        }
        Ok(Layout { first: self.data().cast(), len, shape, strides })
    }

    /// A view in `N` axes, of which the first may be added.
    pub fn view<T: Plain, const N: usize>(&self) -> Result<View<'_, T, N>> {
        let Layout { first, len, shape, strides } = self.layout::<T, N>()?;
        // SAFETY: the elements are aligned and lie in one buffer, which `self.array` keeps alive. As
        // with NumPy's own functions, callers must not write to an array that a call is reading.
        Ok(View::strided(unsafe { std::slice::from_raw_parts(first, len) }, shape, strides)?)
    }

    /// Like [`view`](Self::view), for an output that this package has made.
    pub fn view_mut<T: Plain, const N: usize>(&mut self) -> Result<ViewMut<'_, T, N>> {
        let Layout { first, len, shape, strides } = self.layout::<T, N>()?;
        // SAFETY: the pointer is that of a live array object, and the GIL is held.
        if unsafe { (*self.array.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE == 0 {
            return Err(value_error(format!("{} is read-only", self.name)));
        }
        // SAFETY: as in `view`. Outputs are fresh arrays, so nothing else refers to their elements.
        Ok(ViewMut::strided(unsafe { std::slice::from_raw_parts_mut(first, len) }, shape, strides)?)
    }

    pub fn floats<const N: usize>(&self) -> Result<Floats<'_, N>> {
        Ok(match self.kind {
            Kind::F16 => self.view::<f16, N>()?.into(),
            Kind::Bf16 => self.view::<bf16, N>()?.into(),
            _ => self.view::<f32, N>()?.into(),
        })
    }

    pub fn floats_mut<const N: usize>(&mut self) -> Result<FloatsMut<'_, N>> {
        Ok(match self.kind {
            Kind::F16 => self.view_mut::<f16, N>()?.into(),
            Kind::Bf16 => self.view_mut::<bf16, N>()?.into(),
            _ => self.view_mut::<f32, N>()?.into(),
        })
    }

    /// Reads integers of at most two dimensions, by row and column.
    pub fn integers(&self) -> Result<Integers<'_>> {
        Ok(match self.kind {
            Kind::I32 => Integers::Narrow(self.view()?),
            _ => Integers::Wide(self.view()?),
        })
    }

    /// One item's `[frames, classes]` scores, which may come as a batch of one.
    pub fn frames(&self) -> Result<Floats<'_, 2>> {
        match *self.shape() {
            [_, _] => self.floats(),
            [1, _, _] => Ok(self.floats::<3>()?.index_axis(0, 0)),
            [_, 1, _] => Ok(self.floats::<3>()?.index_axis(1, 0)),
            _ => Err(self.misshapen("[frames, classes]")),
        }
    }

    pub fn misshapen(&self, expected: &str) -> crate::errors::Raised {
        value_error(format!("{} has shape {:?}, expected {expected}", self.name, self.shape()))
    }

    /// A fresh row-major array of the same type, for an output that is written whole.
    pub fn empty_like(&self, shape: &[usize], name: &'static str) -> Result<Self> {
        Self::empty_of(self.array.dtype(), shape, name, self.kind)
    }

    /// The same, of type `T`.
    pub fn empty<T: Plain + Element>(
        py: Python<'py>,
        shape: &[usize],
        name: &'static str,
    ) -> Result<Self> {
        Self::empty_of(numpy::dtype::<T>(py), shape, name, T::KIND)
    }

    /// Goes through Python, where running out of memory is an exception.
    fn empty_of(
        dtype: Bound<'py, PyArrayDescr>,
        shape: &[usize],
        name: &'static str,
        kind: Kind,
    ) -> Result<Self> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let array = EMPTY.import(dtype.py(), "numpy", "empty")?.call1((shape, dtype))?;
        Ok(Self { array: array.cast_into().map_err(PyErr::from)?, name, kind })
    }

    pub fn into_object(self) -> Bound<'py, PyAny> {
        self.array.into_any()
    }
}

struct Layout<T, const N: usize> {
    first: *mut T,
    len: usize,
    shape: [usize; N],
    strides: [usize; N],
}

pub enum Integers<'a> {
    Narrow(View<'a, i32, 2>),
    Wide(View<'a, i64, 2>),
}

impl Integers<'_> {
    pub fn shape(&self) -> [usize; 2] {
        match self {
            Self::Narrow(view) => view.shape(),
            Self::Wide(view) => view.shape(),
        }
    }

    #[inline]
    pub fn get(&self, index: [usize; 2]) -> i64 {
        match self {
            Self::Narrow(view) => view[index].into(),
            Self::Wide(view) => view[index],
        }
    }
}

/// A vector with room for `count` items. A broadcast array may have more than memory holds.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(count)
        .map_err(|error| pyo3::exceptions::PyMemoryError::new_err(error.to_string()))?;
    Ok(items)
}

pub fn filled<T: Clone>(count: usize, value: T) -> Result<Vec<T>> {
    let mut items = reserved(count)?;
    items.resize(count, value);
    Ok(items)
}

/// Its pages cost nothing until they are touched.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    let refusal =
        |()| pyo3::exceptions::PyMemoryError::new_err(format!("no room for {count} results"));
    Ok(bytemuck::try_zeroed_vec(count).map_err(refusal)?)
}
