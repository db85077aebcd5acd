//! The edit distance between two long sequences, 64 cells to a machine word.
//!
//! Neighbouring cells of the table differ by at most one, so a column is two sets of bits. Rows are
//! taken a band at a time, and each band covers only the columns that a cheap enough path can reach.

use std::ops::Range;

const WORDS: usize = 8;
const BAND_ROWS: usize = 64 * WORDS;
/// The first pass follows the cells that are within so many edits of a row's best.
const BEAM: usize = 512;

/// Which of a row's cells the next band starts from.
#[derive(Clone, Copy)]
enum Keep {
    NearBest,
    /// Those from which a path could end with at most so many edits.
    Within(usize),
}

/// The fewest substitutions, insertions and deletions between sequences of numbers below `symbols`.
pub(crate) fn edit_distance(rows: &[u32], columns: &[u32], symbols: usize) -> usize {
    let upper_bound = search(rows, columns, symbols, Keep::NearBest);
    search(rows, columns, symbols, Keep::Within(upper_bound))
}

/// The cost of the best path through the cells that are kept.
fn search(rows: &[u32], columns: &[u32], symbols: usize, keep: Keep) -> usize {
    let mut matches = vec![[0u64; WORDS]; symbols];
    // The last row so far: its value before the columns of `live`, and how each of those changes it.
    let (mut steps, mut corner, mut live) = (vec![1i8; columns.len()], 0, 0..columns.len());
    for (band, own) in rows.chunks(BAND_ROWS).enumerate() {
        let rows_left = rows.len() - band * BAND_ROWS;
        let cells = || values(corner, &steps, live.clone());
        let (most, looks_ahead) = match keep {
            Keep::NearBest => (cells().map(|(_, value)| value).min().unwrap_or(0) + BEAM, false),
            Keep::Within(edits) => (edits, true),
        };
        let to_come = |column: usize| {
            if looks_ahead { rows_left.abs_diff(columns.len() - column) } else { 0 }
        };
        let mut kept = cells().filter(|&(column, value)| value + to_come(column) <= most);
        let (first, value) = kept.next().unwrap_or((live.start, corner));
        // Values never fall along a diagonal, so one that is too costly stays so.
        let end = columns.len().min(kept.last().map_or(first, |cell| cell.0) + own.len());
        steps[live.end.min(end)..end].fill(1);
        (corner, live) = (value + own.len(), first..end);

        for (row, &symbol) in own.iter().enumerate() {
            matches[symbol as usize][row / 64] |= 1 << (row % 64);
        }
        let (columns, steps) = (&columns[live.clone()], &mut steps[live.clone()]);
        match own.len() {
            // A constant count of words keeps them in registers.
            BAND_ROWS => sweep(BAND_ROWS, &matches, columns, steps),
            rows => sweep(rows, &matches, columns, steps),
        }
        for &symbol in own {
            matches[symbol as usize] = [0; WORDS];
        }
    }
    values(corner, &steps, live).last().map_or(0, |(column, value)| value + columns.len() - column)
}

/// A row's values, each with the count of columns before it.
fn values(
    mut value: usize,
    steps: &[i8],
    live: Range<usize>,
) -> impl Iterator<Item = (usize, usize)> {
    let first = (live.start, value);
    std::iter::once(first).chain(live.map(move |column| {
        value = value.wrapping_add_signed(steps[column].into());
        (column + 1, value)
    }))
}

/// Carries the `steps` between neighbouring columns down through a band of `rows` rows.
#[inline(always)]
fn sweep(rows: usize, matches: &[[u64; WORDS]], columns: &[u32], steps: &mut [i8]) {
    // The rows that are one more than the row above, and those that are one less.
    let (mut rises, mut falls) = ([u64::MAX; WORDS], [0u64; WORDS]);
    let (words, last_bit) = (rows.div_ceil(64), (rows - 1) % 64);
    for (&symbol, step) in columns.iter().zip(steps) {
        let (mut gained, mut lost) = (u64::from(*step > 0), u64::from(*step < 0));
        let (matches, mut gains, mut losses) = (&matches[symbol as usize], 0, 0);
        for word in 0..words.min(WORDS) {
            let (equal, rise, fall) = (matches[word] | lost, rises[word], falls[word]);
            let is_free = ((equal & rise).wrapping_add(rise) ^ rise) | equal | fall;
            (gains, losses) = (fall | !(is_free | rise), rise & is_free);
            let (gains_above, losses_above) = (gains << 1 | gained, losses << 1 | lost);
            (rises[word], falls[word]) =
                (losses_above | !(is_free | gains_above), gains_above & is_free);
            (gained, lost) = (gains >> 63, losses >> 63);
        }
        *step = (gains >> last_bit & 1) as i8 - (losses >> last_bit & 1) as i8;
    }
}

#[cfg(test)]
mod tests {
    use super::edit_distance;

    fn whole_table(rows: &[u32], columns: &[u32]) -> usize {
        let mut row = Vec::from_iter(0..=columns.len());
        for &symbol in rows {
            let mut diagonal = row[0];
            row[0] += 1;
            for (column, &other) in columns.iter().enumerate() {
                let replaced = diagonal + usize::from(symbol != other);
                diagonal = row[column + 1];
                row[column + 1] = replaced.min(diagonal + 1).min(row[column] + 1);
            }
        }
        row[columns.len()]
    }

    #[test]
    fn it_agrees_with_the_whole_table() {
        let mut state = 1u32;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as usize % bound
        };
        for case in 0..60 {
            let (symbols, len) = ([2, 5, 40][case % 3], [3, 70, 600, 2200][case % 4]);
            let rows = Vec::from_iter((0..below(len)).map(|_| below(symbols) as u32));
            let mut columns = rows.clone();
            // A few long edits mislead the first pass, and many short ones do not.
            let (edits, longest) = [(3, 700), (200, 3), (0, 1), (2000, 2), (20, 60)][case % 5];
            for _ in 0..edits {
                let start = below(columns.len() + 1);
                let (end, added) = (columns.len().min(start + below(longest)), below(longest));
                columns
                    .splice(start..end, Vec::from_iter((0..added).map(|_| below(symbols) as u32)));
            }
            assert_eq!(
                edit_distance(&rows, &columns, symbols),
                whole_table(&rows, &columns),
                "case {case}"
            );
        }
    }
}
