//! Borrows candle's tensors as tilekit's views, whatever their strides.

use candle_core::{CpuStorage, Error, Layout, Result, Storage, Tensor, bail};
use tilekit::View;

pub fn view<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<View<'a, f32, 3>> {
    let shape = layout.shape().dims3()?.into();
    let strides = layout.stride().try_into().map_err(Error::wrap)?;
    View::strided(&storage.as_slice()?[layout.start_offset()..], shape, strides)
        .map_err(Error::wrap)
}

pub fn with_view<R>(tensor: &Tensor, call: impl FnOnce(View<f32, 3>) -> Result<R>) -> Result<R> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("tilekit runs on the CPU") };
    call(view(storage, layout)?)
}
