//! Folds for blocked cross-validation.

use noise_ar::Sampling;
use std::ops::Range;

/// The minimum block length. A shorter series is held out whole, since its blocks would all be
/// adjacent.
const MIN_BLOCK_ROWS: usize = 5;

/// One train/validation split. Rows are never shuffled, which would leak under correlated noise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fold {
    /// The validation blocks, in ascending order.
    pub held_out: Vec<Range<usize>>,
    /// The ranges excluded from training: each validation block and its purged neighbors.
    pub excluded: Vec<Range<usize>>,
}

impl Fold {
    /// The validation rows.
    pub fn held_out_rows(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        self.held_out.iter().cloned().flatten()
    }

    /// The training rows of a dataset of `row_count` rows.
    pub fn training_rows(&self, row_count: usize) -> Vec<usize> {
        let starts = [0].into_iter().chain(self.excluded.iter().map(|block| block.end));
        let ends = self.excluded.iter().map(|block| block.start).chain([row_count]);
        starts.zip(ends).flat_map(|(start, end)| start..end).collect()
    }

    /// Splits `rows` into `fold_count` blocks, and holds out the one at index `block`.
    fn hold_out(&mut self, rows: &Range<usize>, block: usize, fold_count: usize, purge_len: usize) {
        let get_boundary = |block: usize| rows.start + block * rows.len() / fold_count;
        let (start, end) = (get_boundary(block), get_boundary(block + 1));
        self.held_out.push(start..end);
        self.excluded
            .push(start.saturating_sub(purge_len).max(rows.start)..rows.end.min(end + purge_len));
    }
}

/// Creates `fold_count` folds that each hold out one contiguous block. The `purge_len` rows on each
/// side of it are also excluded from training.
pub fn make_blocked_folds(row_count: usize, fold_count: usize, purge_len: usize) -> Vec<Fold> {
    let mut folds = vec![Fold::default(); fold_count];
    for (block, fold) in folds.iter_mut().enumerate() {
        fold.hold_out(&(0..row_count), block, fold_count, purge_len);
    }
    folds
}

/// Splits each series into `fold_count` blocks, and holds out one block per series in each fold. On
/// each side of a block, `purge_fraction` of the series' rows are also excluded from training.
pub fn make_blocked_folds_by_series(
    sampling: &Sampling,
    fold_count: usize,
    purge_fraction: f64,
) -> Vec<Fold> {
    if sampling.series_ranges().count() < fold_count
        && sampling.series_ranges().any(|rows| rows.len() < fold_count * MIN_BLOCK_ROWS)
    {
        return make_blocked_folds(sampling.row_count(), fold_count, 0);
    }
    let mut folds = vec![Fold::default(); fold_count];
    for (index, rows) in sampling.series_ranges().enumerate() {
        if rows.len() < fold_count * MIN_BLOCK_ROWS {
            folds[index % fold_count].hold_out(&rows, 0, 1, 0);
            continue;
        }
        let purge_len = (purge_fraction * rows.len() as f64) as usize;
        for (fold_index, fold) in folds.iter_mut().enumerate() {
            // Rotate the blocks, so that no fold holds out the start of every series.
            fold.hold_out(&rows, (fold_index + index) % fold_count, fold_count, purge_len);
        }
    }
    folds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocked_folds_partition_rows_and_purge_neighbors() {
        let folds = make_blocked_folds(103, 5, 4);
        assert!(folds.iter().flat_map(|fold| fold.held_out_rows()).eq(0..103), "{folds:?}");
        for (training, held_out) in
            folds.into_iter().map(|fold| (fold.training_rows(103), fold.held_out[0].clone()))
        {
            assert!(
                training.iter().all(|&row| row + 4 < held_out.start || row >= held_out.end + 4),
                "{held_out:?}: {training:?}"
            );
            assert!(training.len() >= 103 - 21 - 8, "{training:?}");
        }
    }

    #[test]
    fn long_series_are_split_and_short_series_are_not() {
        let lengths = [100, 3, 60, 8, 40, 25];
        let series: Vec<usize> =
            lengths.iter().enumerate().flat_map(|(index, &len)| vec![index; len]).collect();
        let times = Vec::from_iter((0..series.len()).map(|row| row as f64));
        let sampling = Sampling::new(&times, Some(&series), 1).unwrap();
        let folds = make_blocked_folds_by_series(&sampling, 5, 0.02);
        let mut held_out_rows: Vec<usize> = folds.iter().flat_map(Fold::held_out_rows).collect();
        held_out_rows.sort_unstable();
        assert_eq!(held_out_rows, Vec::from_iter(0..series.len()));
        for fold in &folds {
            let count_held_out =
                |index: usize| fold.held_out_rows().filter(|&row| series[row] == index).count();
            assert_eq!([0, 2, 4, 5].map(count_held_out), [20, 12, 8, 5]);
            assert!(
                [0, 3].contains(&count_held_out(1)) && [0, 8].contains(&count_held_out(3)),
                "{fold:?}"
            );
            assert!(
                fold.held_out_rows().all(|row| !fold.training_rows(series.len()).contains(&row)),
                "{fold:?}"
            );
        }
    }
}
