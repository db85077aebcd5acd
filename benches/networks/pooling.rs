//! The two steps that are no convolution, as plain loops on one dense channels-last image.

use tilekit::{View, ViewMut};

/// The largest of 3×3 positions, at a stride of two.
pub fn max(input: View<f32, 4>, output: ViewMut<f32, 4>) {
    let ([_, height, width, channels], across) = (input.shape(), output.shape()[2]);
    let (input, output) = (input.as_slice().unwrap(), output.into_slice().unwrap());
    let near =
        |at: usize, len: usize| [(2 * at).saturating_sub(1), 2 * at, (2 * at + 1).min(len - 1)];
    let mut columns = vec![0.0; width * channels];
    for (y, row) in output.chunks_exact_mut(across * channels).enumerate() {
        largest(near(y, height).map(|y| &input[y * width * channels..]), &mut columns);
        for (x, position) in row.chunks_exact_mut(channels).enumerate() {
            largest(near(x, width).map(|x| &columns[x * channels..]), position);
        }
    }
}

fn largest([first, second, third]: [&[f32]; 3], to: &mut [f32]) {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    for (((to, &a), &b), &c) in to.iter_mut().zip(first).zip(second).zip(third) {
        *to = larger(larger(a, b), c);
    }
}

/// The mean of each channel.
pub fn mean(input: View<f32, 4>, output: ViewMut<f32, 4>) {
    let (input, means) = (input.as_slice().unwrap(), output.into_slice().unwrap());
    let share = means.len() as f32 / input.len() as f32;
    means.fill(0.0);
    for position in input.chunks_exact(means.len()) {
        means.iter_mut().zip(position).for_each(|(mean, value)| *mean += share * value);
    }
}
