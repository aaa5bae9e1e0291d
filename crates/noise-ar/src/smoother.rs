//! The Kalman smoother: the noise at missing values, given earlier and later observations.

use crate::congruence::CongruenceTransform;
use crate::gains::{Gains, iter_outputs, prepare_step_transition};
use crate::plan::{AR_STEP, Step};
use crate::{Error, Whitener, filter};
use faer::{Mat, MatRef};

impl Whitener<'_> {
    /// Returns the conditional mean of every entry, given the observed entries of `column` (rows by
    /// outputs).
    ///
    /// # Panics
    /// If the shape of `column` does not match the plan.
    pub fn smooth(&self, column: MatRef<'_, f64>) -> Mat<f64> {
        let innovations = self.whiten(self.zero_missing(column).as_ref());
        self.multiply_by_full_covariance(self.apply_transpose(innovations.as_ref()).as_ref())
    }

    /// The conditional variance of every entry; zero for observed entries.
    ///
    /// The variance is P − P N P, where P is the filtered covariance and N is the information from
    /// later observations (Durbin & Koopman 2012, equation 4.44). Both are needed for the uncertain
    /// state components only.
    pub fn smoothed_variances(&self) -> Result<Mat<f64>, Error> {
        let (plan, output_count) = (self.plan, self.plan.output_count);
        // Only the covariance rows of each step's missing outputs are stored.
        let mut missing_rows = Vec::new();
        let mut offsets = Vec::new();
        Gains::with_visitor(&self.noise, plan, &self.transitions, false, |step, covariance| {
            offsets.push(missing_rows.len());
            for output in iter_outputs(!step.observed, output_count) {
                missing_rows.extend_from_slice(
                    &covariance[output * step.uncertain_range.len()..]
                        [..step.uncertain_range.len()],
                );
            }
        })?;

        let mut variances = Mat::zeros(plan.row_count(), output_count);
        let mut congruence = CongruenceTransform::default();
        for run in &plan.runs {
            let mut information = vec![0.0; plan.step(run.end - 1).uncertain_range.len().pow(2)];
            for row in run.clone().rev() {
                let step = plan.step(row);
                let covariances = missing_rows[offsets[plan.row_steps[row] as usize]..]
                    .chunks(step.uncertain_range.len());
                for (output, covariance_row) in
                    iter_outputs(!step.observed, output_count).zip(covariances)
                {
                    let variance_reduction = filter::dot(
                        self.arch,
                        covariance_row,
                        &self.multiply_vector(&information, covariance_row),
                    );
                    variances[(row, output)] = (covariance_row[output] - variance_reduction)
                        .max(0.0)
                        + self.noise.white_variance(output);
                }
                if step.parent != AR_STEP {
                    self.update_information(step, &mut information);
                    let mut previous_information =
                        vec![0.0; prepare_step_transition(&mut congruence, plan, step)];
                    congruence.add_transposed(
                        &self.transitions.weights,
                        &information,
                        1.0,
                        &mut previous_information,
                    );
                    information = previous_information;
                }
            }
        }
        Ok(variances)
    }

    fn multiply_vector(&self, matrix: &[f64], vector: &[f64]) -> Vec<f64> {
        matrix.chunks(vector.len()).map(|row| filter::dot(self.arch, row, vector)).collect()
    }

    /// N ← (I − k zᵀ)ᵀ N (I − k zᵀ) + z zᵀ / F for each observation of `step`, in reverse order.
    fn update_information(&self, step: &Step, information: &mut [f64]) {
        let dim = step.uncertain_range.len();
        let gain_records = &self.gains.values[step.gains_offset..]
            [..step.observed.count_ones() as usize * (dim + 1)];
        for (output, gain_record) in iter_outputs(step.observed, self.plan.output_count)
            .rev()
            .zip(gain_records.rchunks(dim + 1))
        {
            let information_gain = self.multiply_vector(information, &gain_record[1..]);
            for (state_index, entry) in information_gain.iter().enumerate() {
                information[output * dim + state_index] -= entry;
                information[state_index * dim + output] -= entry;
            }
            information[output * dim + output] +=
                filter::dot(self.arch, &information_gain, &gain_record[1..])
                    + gain_record[0].powi(2);
        }
    }
}
