//! The fused kernel: forward pass, whitening and backward pass, segment by segment.

use crate::parallel::{MIN_PARALLEL_WORK, estimate_row_work};
use crate::{Data, Error};
use argument_checks::check_size;
use faer::{MatMut, MatRef};
use mlp_core::{Arch, Architecture, BLOCK_ROWS, Block, split_into_blocks};
use noise_ar::{Family, LikelihoodSums, Noise, Plan, SegmentScratch, Whitener};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// The exact negative log-likelihood (equations 27, 37 and 43) and its gradient.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The negative log-likelihood, with the 2π constant.
    pub cost: f64,
    /// The sum of squared innovations.
    pub sum_of_squares: f64,
    /// The gradient with respect to the network's weights.
    pub weight_gradient: Vec<f64>,
    /// The gradient with respect to [`Noise::to_coordinates`].
    pub noise_gradient: Vec<f64>,
}

/// Evaluates the likelihood of one architecture and noise family on one dataset, reusing its
/// buffers.
#[derive(Debug)]
pub struct Likelihood {
    data: Data,
    architecture: Architecture,
    plan: Arc<Plan>,
    groups: Vec<SegmentGroup>,
    /// A pool with one workspace per thread that has been used.
    workspaces: Mutex<Vec<Workspace>>,
    arch: Arch,
}

/// Segments that one thread sums in order.
#[derive(Debug)]
struct SegmentGroup {
    segments: Vec<Range<usize>>,
    sums: LikelihoodSums,
    gradient: Vec<f64>,
}

#[derive(Debug)]
struct Workspace {
    block: Block,
    scratch: SegmentScratch,
    residuals: Vec<f64>,
    sensitivities: Vec<f64>,
}

/// The rows per segment, lookback included: one block, or more if the lookback would dominate.
pub(crate) fn segment_row_count(plan: &Plan) -> usize {
    (4 * plan.family().order()).max(1).next_multiple_of(BLOCK_ROWS)
}

fn resize_as_matrix(buffer: &mut Vec<f64>, rows: usize, columns: usize) -> MatMut<'_, f64> {
    buffer.resize(rows * columns, 0.0);
    MatMut::from_column_major_slice_mut(buffer, rows, columns)
}

impl Likelihood {
    /// Creates the evaluator and its accumulators.
    pub fn new(data: &Data, architecture: &Architecture, family: Family) -> Result<Self, Error> {
        data.check_dimensions(architecture.input_count(), architecture.output_count())?;
        let plan = data.plan(family)?;
        let make_group = |segments| SegmentGroup {
            segments,
            sums: LikelihoodSums::new(&plan),
            gradient: vec![0.0; architecture.weight_count()],
        };
        let groups =
            plan.partition_rows(segment_row_count(&plan)).into_iter().map(make_group).collect();
        Ok(Self {
            data: data.clone(),
            architecture: architecture.clone(),
            plan,
            groups,
            workspaces: Mutex::default(),
            arch: Arch::new(),
        })
    }

    /// Overrides the SIMD level, for tests and benchmarks.
    #[doc(hidden)]
    pub fn with_arch(self, arch: Arch) -> Self {
        Self { arch, workspaces: Mutex::default(), ..self }
    }

    /// Returns the cost and its gradient with respect to `weights` and `noise`.
    pub fn evaluate(&mut self, weights: &[f64], noise: &Noise) -> Result<Evaluation, Error> {
        check_size("weights.len()", self.architecture.weight_count(), weights.len())?;
        let data = self.data.clone();
        self.accumulate_segments(
            noise,
            estimate_row_work(&self.architecture),
            |whitener, rows, group, workspace| {
                let first_row = rows.start - whitener.plan().lookback_row_count(rows.start);
                let (x, y) =
                    (data.x().get(first_row..rows.end, ..), data.y().get(first_row..rows.end, ..));
                let Workspace { block, scratch, residuals, sensitivities } = workspace;
                // With g − y as the residual, the residual gradient equals the output gradient.
                let mut errors = resize_as_matrix(residuals, y.nrows(), y.ncols());
                for block_rows in split_into_blocks(0..y.nrows()) {
                    block.forward(weights, x.get(block_rows.clone(), ..));
                    faer::zip!(
                        errors.as_mut().get_mut(block_rows.clone(), ..),
                        block.outputs(),
                        y.get(block_rows, ..)
                    )
                    .for_each(|faer::unzip!(error, fitted, y)| *error = fitted - y);
                }
                data.apply_sqrt_weights(first_row, errors.as_mut());
                let mut output_gradient = resize_as_matrix(sensitivities, y.nrows(), y.ncols());
                whitener.accumulate_segment(
                    rows,
                    errors.as_ref(),
                    output_gradient.as_mut(),
                    scratch,
                    &mut group.sums,
                );
                data.apply_sqrt_weights(first_row, output_gradient.as_mut());
                for block_rows in split_into_blocks(0..y.nrows()) {
                    if y.nrows() > BLOCK_ROWS {
                        block.forward(weights, x.get(block_rows.clone(), ..));
                    }
                    block.add_gradient(
                        weights,
                        output_gradient.as_ref().get(block_rows, ..),
                        &mut group.gradient,
                    );
                }
            },
        )
        .map(|evaluation| Evaluation { cost: evaluation.cost - data.log_jacobian(), ..evaluation })
    }

    /// Returns the cost of fixed `residuals` and its gradient with respect to `noise`.
    pub(crate) fn evaluate_noise(
        &mut self,
        residuals: MatRef<'_, f64>,
        noise: &Noise,
    ) -> Result<(f64, Vec<f64>), Error> {
        if let Some(result) =
            noise_ar::compute_scalar_cost_and_gradient(noise, &self.plan, residuals)
        {
            return Ok(result?);
        }
        self.accumulate_segments(noise, 0, |whitener, rows, group, workspace| {
            let segment_residuals = residuals
                .get(rows.start - whitener.plan().lookback_row_count(rows.start)..rows.end, ..);
            let residual_gradient = resize_as_matrix(
                &mut workspace.sensitivities,
                segment_residuals.nrows(),
                segment_residuals.ncols(),
            );
            whitener.accumulate_segment(
                rows,
                segment_residuals,
                residual_gradient,
                &mut workspace.scratch,
                &mut group.sums,
            );
        })
        .map(|evaluation| (evaluation.cost, evaluation.noise_gradient))
    }

    fn accumulate_segments(
        &mut self,
        noise: &Noise,
        row_work: usize,
        visit: impl Fn(&Whitener<'_>, Range<usize>, &mut SegmentGroup, &mut Workspace) + Sync,
    ) -> Result<Evaluation, Error> {
        let whitener = Whitener::new(noise, &self.plan)?.with_arch(self.arch);
        let lock_pool = || self.workspaces.lock().unwrap_or_else(PoisonError::into_inner);
        let process_group = |group: &mut SegmentGroup| {
            let pooled = lock_pool().pop();
            let mut workspace = pooled.unwrap_or_else(|| Workspace {
                block: Block::new(&self.architecture).with_arch(self.arch),
                scratch: SegmentScratch::default(),
                residuals: Vec::new(),
                sensitivities: Vec::new(),
            });
            for index in 0..group.segments.len() {
                visit(&whitener, group.segments[index].clone(), group, &mut workspace);
            }
            lock_pool().push(workspace);
        };
        let noise_work = 8
            * self.architecture.output_count()
            * (self.plan.family().order() + self.architecture.output_count());
        if self.plan.row_count() * (2 * row_work + noise_work) < MIN_PARALLEL_WORK {
            self.groups.iter_mut().for_each(process_group);
        } else {
            self.groups.par_iter_mut().for_each(process_group);
        }

        let mut weight_gradient = vec![0.0; self.architecture.weight_count()];
        for group in &mut self.groups {
            weight_gradient
                .iter_mut()
                .zip(&mut group.gradient)
                .for_each(|(total, term)| *total += std::mem::take(term));
        }
        let (first_group, other_groups) =
            self.groups.split_first_mut().expect("Data has at least one row");
        other_groups.iter_mut().for_each(|group| first_group.sums.drain_from(&mut group.sums));
        let (sum_of_squares, noise_gradient) =
            (first_group.sums.sum_of_squares, whitener.compute_noise_gradient(&first_group.sums));
        first_group.sums.clear();
        Ok(Evaluation {
            cost: whitener.negative_log_likelihood(sum_of_squares),
            sum_of_squares,
            weight_gradient,
            noise_gradient: noise_gradient?,
        })
    }
}
