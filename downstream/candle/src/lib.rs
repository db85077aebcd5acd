//! tilekit's convolution and CTC loss as candle operations with gradients, and a recogniser made of them.

pub mod conv;
pub mod ctc;
pub mod data;
pub mod model;
mod view;
