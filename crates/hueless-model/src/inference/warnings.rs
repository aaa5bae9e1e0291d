//! Collects the warnings about the rows of a result.

use crate::{Model, Warning};
use hueless_data::Frame;

/// Returns the warning that `row_count` rows are outside the training range, unless there are none.
pub fn make_extrapolation_warning(row_count: usize) -> Option<Warning> {
    (row_count > 0).then_some(Warning::Extrapolation { row_count })
}

impl Model {
    /// Returns the warnings of `frame`, and those about new series and about the rows that it omits
    /// from a table of `table_row_count` rows.
    pub(super) fn collect_warnings(&self, frame: &Frame, table_row_count: usize) -> Vec<Warning> {
        let mut warnings = Vec::from_iter(frame.warnings.iter().cloned().map(Warning::Data));
        let timeline = &frame.timeline;
        if timeline.len() < table_row_count {
            let mut missing_counts = frame.missing_counts.clone();
            missing_counts.retain(|(column, _)| !self.schema.outputs.contains(column));
            let row_count = table_row_count - timeline.len();
            warnings.push(Warning::MissingInputs { row_count, missing_counts });
        }
        if let Some(effects) = self.groups.iter().find_map(|group| group.random_effects.as_ref()) {
            let series_count = (timeline.series.raw.chunk_by(u32::eq))
                .map(|segment| &timeline.labels[segment[0] as usize])
                .filter(|label| !effects.posteriors.contains_key(*label))
                .count();
            warnings.extend((series_count > 0).then_some(Warning::UnknownSeries { series_count }));
        }
        warnings
    }

    /// Returns [`Self::collect_warnings`] with the extrapolation warning, and whether each table row
    /// has an input outside its training range.
    pub(super) fn collect_warnings_with_range(
        &self,
        frame: &Frame,
        table_row_count: usize,
    ) -> (Vec<Warning>, Vec<bool>) {
        let mut is_outside = vec![false; table_row_count];
        for (term, scale) in self.encoder.scales.iter().enumerate() {
            let (low, high) = scale.padded_range();
            for (&value, row) in frame.term(term).iter().zip(&frame.timeline.table_rows) {
                is_outside[row.0] |= value < low || value > high;
            }
        }
        let mut warnings = self.collect_warnings(frame, table_row_count);
        warnings
            .extend(make_extrapolation_warning(is_outside.iter().filter(|&&flag| flag).count()));
        (warnings, is_outside)
    }
}
