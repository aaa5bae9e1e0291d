//! Format 3: the bounds and plateaus of the outputs. They replace the bound and the probability of
//! zero in the format-2 content.

use crate::Model;
use crate::format::ConversionResult;
use crate::model::ModelComponents;
use crate::model::distribution::Plateau;
use crate::model::validate::ensure;
use crate::stats::PiecewiseLinear;
use serde::{Deserialize, Serialize};

/// A plateau's value, and the knots of its probability.
type WirePlateau = (f64, Vec<(f64, f64)>);

#[derive(Serialize, Deserialize)]
pub(crate) struct Bounds {
    /// The limits in the options of the fit.
    requested: [Option<f64>; 2],
    /// Each output's limits, and whether the centers of its intervals are clamped to them.
    outputs: Vec<((f64, f64), bool)>,
    /// The floor and the ceiling of each error distribution, in the order of the output groups.
    plateaus: Vec<[Option<WirePlateau>; 2]>,
}

impl From<&Model> for Bounds {
    fn from(model: &Model) -> Self {
        let to_wire = |plateau: &Option<Plateau>| {
            plateau.as_ref().map(|plateau| (plateau.value, plateau.probability.points().to_vec()))
        };
        Self {
            requested: [model.options.bounds.low, model.options.bounds.high],
            outputs: (model.output_transforms.iter())
                .map(|transform| (transform.bounds, transform.clamps_center))
                .collect(),
            plateaus: (model.groups.iter().flat_map(|group| &group.error_distributions))
                .map(|distribution| distribution.plateaus.each_ref().map(to_wire))
                .collect(),
        }
    }
}

impl Bounds {
    /// Stores this section in `components`.
    pub fn apply_to(self, components: &mut ModelComponents) -> ConversionResult<()> {
        let ModelComponents { options, output_transforms, groups, .. } = components;
        let lengths = [self.outputs.len(), self.plateaus.len()];
        ensure!(
            lengths == [output_transforms.len(); 2],
            "expected the bounds and plateaus of {} outputs, got {lengths:?}",
            output_transforms.len()
        );
        [options.bounds.low, options.bounds.high] = self.requested;
        for (transform, output) in output_transforms.iter_mut().zip(self.outputs) {
            (transform.bounds, transform.clamps_center) = output;
        }
        let to_plateau =
            |(value, points)| Plateau { value, probability: PiecewiseLinear::new(points) };
        let distributions = groups.iter_mut().flat_map(|group| &mut group.error_distributions);
        for (distribution, plateaus) in distributions.zip(self.plateaus) {
            distribution.plateaus = plateaus.map(|plateau| plateau.map(to_plateau));
        }
        Ok(())
    }
}
