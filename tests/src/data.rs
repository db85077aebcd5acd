//! The outside test sets, which the ignored tests read from the folder that `TILEKIT_DATA` names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytemuck::pod_collect_to_vec;
use safetensors::{Dtype, SafeTensors};
use tilekit::{ElementType, f16};

/// A file or folder of the test sets.
pub fn path(relative: &str) -> PathBuf {
    Path::new(
        &std::env::var_os("TILEKIT_DATA").expect("TILEKIT_DATA names the folder of test sets"),
    )
    .join(relative)
}

/// The files with this extension in one folder of the test sets, sorted. There is at least one.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|file| file.extension().is_some_and(|found| found == extension)).collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} files");
    files.sort();
    files
}

/// A JSON file.
pub fn json(file: &Path) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

/// The shape and values of a two-dimensional `.npy` file of `f32` or `f16`.
pub fn matrix(file: &Path) -> ([usize; 2], Vec<f32>) {
    let bytes = std::fs::read(file).unwrap();
    let npy = npyz::NpyFile::new(&bytes[..]).unwrap();
    let shape = [npy.shape()[0] as usize, npy.shape()[1] as usize];
    let values = match npy.try_data::<half::f16>() {
        Ok(halves) => halves.map(|value| value.unwrap().to_f32()).collect(),
        Err(npy) => npy.into_vec().unwrap(),
    };
    (shape, values)
}

/// One tensor of a [`Case`].
pub struct Array {
    /// The extents.
    pub shape: Vec<usize>,
    /// `F16` if the file stores that, and otherwise `F32`.
    pub element_type: ElementType,
    /// The values, row-major.
    pub values: Vec<f64>,
}

impl Array {
    /// The values, rounded to `f32`.
    pub fn floats(&self) -> Vec<f32> {
        self.values.iter().map(|&value| value as f32).collect()
    }
}

/// A `.safetensors` file.
pub struct Case {
    /// The tensors by name.
    pub arrays: HashMap<String, Array>,
    /// The metadata by key.
    pub metadata: HashMap<String, String>,
}

impl Case {
    /// Reads the whole file.
    pub fn read(file: &Path) -> Self {
        fn widen<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
            pod_collect_to_vec::<u8, T>(bytes).into_iter().map(Into::into).collect()
        }
        let bytes = std::fs::read(file).unwrap();
        let metadata =
            SafeTensors::read_metadata(&bytes).unwrap().1.metadata().clone().unwrap_or_default();
        let arrays =
            SafeTensors::deserialize(&bytes).unwrap().tensors().into_iter().map(|(name, view)| {
                let values = match view.dtype() {
                    Dtype::F64 => widen::<f64>(view.data()),
                    Dtype::F32 => widen::<f32>(view.data()),
                    Dtype::F16 => widen::<f16>(view.data()),
                    Dtype::BF16 => widen::<tilekit::bf16>(view.data()),
                    Dtype::I32 => widen::<i32>(view.data()),
                    Dtype::I64 => pod_collect_to_vec::<u8, i64>(view.data())
                        .into_iter()
                        .map(|value| value as f64)
                        .collect(),
                    other => panic!("{name} holds {other}"),
                };
                let element_type =
                    if view.dtype() == Dtype::F16 { ElementType::F16 } else { ElementType::F32 };
                (name, Array { shape: view.shape().to_vec(), element_type, values })
            });
        Self { arrays: arrays.collect(), metadata }
    }
}
