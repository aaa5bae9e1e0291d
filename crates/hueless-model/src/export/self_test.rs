//! The test vectors of `hueless_self_test`.

use crate::{Model, Result};
use hueless_data::Encoding;
use hueless_data::calendar::DAY;
use hueless_table::{Column, Table};

pub const TEST_ROW_COUNT: usize = 12;
const START_OF_2025: f64 = 1_735_689_600.0;

impl Model {
    /// Returns synthetic rows of `series` within the training ranges. Each has the time, the inputs,
    /// and each output of [`Model::predict_values`] with its tolerance.
    pub(super) fn build_test_rows(&self, series: Option<&String>) -> Result<Vec<f64>> {
        // The copy has generated column names and labels, which cannot collide or parse as missing.
        let mut test_model = self.clone();
        let start = if self.schema.has_dates { START_OF_2025 } else { 0.0 };
        let times: Vec<f64> =
            (0..TEST_ROW_COUNT).map(|row| start + (row * row) as f64 * self.encoder.step).collect();
        let time_column = if self.schema.has_dates {
            let offsets = self.schema.zone.name().map(|_| vec![0; TEST_ROW_COUNT]);
            Column::Instants { seconds: times.clone(), offsets }
        } else {
            Column::Numbers(times.clone())
        };
        let (mut columns, mut inputs) = (vec![("time".to_owned(), time_column)], Vec::new());
        for (index, (input, terms)) in self.schema.input_terms().enumerate() {
            let fractions = (0..TEST_ROW_COUNT)
                .map(|row| ((row + 1) as f64 * ((index + 2) as f64).ln()).fract());
            let values: Vec<f64> = if let Encoding::Category(levels) = &input.encoding {
                fractions.map(|fraction| (fraction * levels.len() as f64).floor()).collect()
            } else {
                let scale = &self.encoder.scales[terms.start];
                fractions.map(|fraction| scale.min + fraction * (scale.max - scale.min)).collect()
            };
            let test_input = &mut test_model.schema.inputs[index];
            test_input.name = format!("input {index}");
            let column = match &mut test_input.encoding {
                Encoding::Number => Column::Numbers(values.clone()),
                Encoding::Date => Column::Instants {
                    seconds: values.iter().map(|days| days * DAY).collect(),
                    offsets: None,
                },
                Encoding::Category(levels) => {
                    *levels = (0..levels.len()).map(|level| format!("level {level}")).collect();
                    Column::Text(
                        values.iter().map(|&level| levels.get(level as usize).cloned()).collect(),
                    )
                }
            };
            columns.push((test_input.name.clone(), column));
            inputs.push(values);
        }
        test_model.schema.time = vec!["time".into()];
        test_model.schema.weights = None;
        test_model.schema.cumulative_columns.clear();
        test_model.schema.series = Vec::from_iter(series.map(|_| "series".into()));
        if series.is_some() {
            columns
                .push(("series".into(), Column::Text(vec![Some("first".into()); TEST_ROW_COUNT])));
        }
        for effects in
            test_model.groups.iter_mut().filter_map(|group| group.random_effects.as_mut())
        {
            let entry =
                series.map(|label| ("first".to_owned(), effects.get_or_prior(label).clone()));
            effects.posteriors = entry.into_iter().collect();
        }
        let prediction = test_model.predict_values(&Table::from_columns(columns)?, false)?;
        let mut test_rows = Vec::new();
        for (row, &time) in times.iter().enumerate() {
            test_rows.push(time);
            test_rows.extend(inputs.iter().map(|values| values[row]));
            for (transform, values) in self.output_transforms.iter().zip(&prediction.outputs) {
                let tolerance = 1e-9 * (transform.scale.std_dev + values[row].abs());
                test_rows.extend([values[row], tolerance]);
            }
        }
        Ok(test_rows)
    }
}
