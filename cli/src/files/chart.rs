//! An alignment as an SVG picture.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use tilekit::align::Alignment;

use crate::report::printable;

/// A long clip is drawn as a column of strips, so that every word stays legible.
const STRIP_FRAMES: usize = 250;
const STRIP_SIZE: (u32, u32) = (1300, 170);
const LABEL_COLOUR: RGBColor = RGBColor(31, 119, 180);
const BLANK_COLOUR: RGBColor = RGBColor(205, 205, 205);
const WORD_COLOUR: RGBColor = RGBColor(255, 170, 60);

struct SpokenWord<'a> {
    text: &'a str,
    start: usize,
    end: usize,
}

/// Draws each word's span over the probability of the path's class at each frame.
pub fn write_alignment(file: &Path, alignment: &Alignment, blank: usize) -> Result<()> {
    let Alignment { path, frame_scores, words, .. } = alignment;
    let words = Vec::from_iter(words.iter().filter_map(|word| {
        let (frames, text) = (word.frames.as_ref()?, word.spelling.as_ref().unwrap_or(&word.text));
        Some(SpokenWord { text, start: frames.start, end: frames.end })
    }));
    let mut svg = String::new();
    let (strips, width) =
        (path.len().div_ceil(STRIP_FRAMES).max(1), path.len().clamp(1, STRIP_FRAMES));
    let page = SVGBackend::with_string(&mut svg, (STRIP_SIZE.0, STRIP_SIZE.1 * strips as u32))
        .into_drawing_area();
    page.fill(&WHITE)?;
    for (strip, area) in page.split_evenly((strips, 1)).into_iter().enumerate() {
        let (start, end) = (strip * STRIP_FRAMES, strip * STRIP_FRAMES + width);
        let mut builder = ChartBuilder::on(&area);
        let mut chart = builder
            .margin(8)
            .margin_right(40)
            .x_label_area_size(36)
            .y_label_area_size(46)
            .build_cartesian_2d(start..end, 0.0..1.3f32)?;
        let probability =
            |value: &f32| if *value <= 1.0 { format!("{value:.1}") } else { String::new() };
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc("frame")
            .y_desc("probability")
            .y_labels(3)
            .y_label_formatter(&probability)
            .draw()?;

        let shown = &words[words.partition_point(|word| word.end <= start)
            ..words.partition_point(|word| word.start < end)];
        chart.draw_series(shown.iter().map(|word| {
            Rectangle::new(
                [(word.start.max(start), 0.0), (word.end.min(end), 1.3)],
                WORD_COLOUR.mix(0.25).filled(),
            )
        }))?;
        chart.draw_series(
            (start..end.min(path.len())).filter(|&frame| !frame_scores[frame].is_nan()).map(
                |frame| {
                    let colour =
                        if path[frame] as usize == blank { BLANK_COLOUR } else { LABEL_COLOUR };
                    Rectangle::new(
                        [(frame, 0.0), (frame + 1, frame_scores[frame].exp().min(1.0))],
                        colour.filled(),
                    )
                },
            ),
        )?;
        // Neighbours alternate in height, so that a short word's name has room.
        let starting =
            shown.iter().filter(|word| word.start >= start).zip([1.28, 1.15].into_iter().cycle());
        chart.draw_series(starting.map(|(word, height)| {
            Text::new(printable(word.text), (word.start, height), ("sans-serif", 14))
        }))?;
    }
    page.present()?;
    drop(page);
    super::write(file, &[svg.as_bytes()])
}
