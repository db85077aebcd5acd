//! Runs the binary in a folder of its own, on files that a test writes there.
#![allow(dead_code, reason = "each test file uses a part of this")]

use std::path::PathBuf;
use std::process::{Command, Output};

use npyz::WriterBuilder;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// The folder that holds `austen-0880.npy` and `vocab.json`.
pub const ASSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A fresh folder with `clip.npy` and `vocab.json`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        std::fs::copy(format!("{ASSETS}/austen-0880.npy"), folder.path("clip.npy")).unwrap();
        std::fs::copy(format!("{ASSETS}/vocab.json"), folder.path("vocab.json")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn write_npy<T: npyz::AutoSerialize>(
        &self,
        name: &str,
        shape: &[u64],
        order: npyz::Order,
        values: &[T],
    ) {
        let file = std::fs::File::create(self.path(name)).unwrap();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(shape)
            .order(order)
            .writer(file)
            .begin_nd()
            .unwrap();
        values.iter().for_each(|value| writer.push(value).unwrap());
        writer.finish().unwrap();
    }

    pub fn write_tensors(
        &self,
        name: &str,
        tensors: &[(&str, Dtype, &[usize], &[u8])],
        metadata: &[(&str, &str)],
    ) {
        let views = tensors.iter().map(|&(name, dtype, shape, bytes)| {
            (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
        });
        let metadata =
            metadata.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        self.write(name, safetensors::serialize(views, Some(metadata)).unwrap());
    }

    /// The type, shape and values of one tensor in a `.safetensors` file.
    pub fn read_tensor<T: bytemuck::Pod>(
        &self,
        name: &str,
        tensor: &str,
    ) -> (Dtype, Vec<usize>, Vec<T>) {
        let bytes = std::fs::read(self.path(name)).unwrap();
        let view = SafeTensors::deserialize(&bytes).unwrap().tensor(tensor).unwrap();
        (view.dtype(), view.shape().to_vec(), bytemuck::pod_collect_to_vec(view.data()))
    }

    /// Runs `tilekit` with the words of `line`.
    pub fn run(&self, line: &str) -> Output {
        self.run_with(line.split_whitespace())
    }

    pub fn run_with<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Output {
        Command::new(env!("CARGO_BIN_EXE_tilekit"))
            .current_dir(&self.0)
            .args(arguments)
            .output()
            .unwrap()
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The object that a run with `--json` prints.
    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    /// Checks that a run ends with `status`, prints nothing, and says all of `causes` on stderr.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, causes: &[&str]) {
        let output = self.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{message}");
        assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
    }
}
