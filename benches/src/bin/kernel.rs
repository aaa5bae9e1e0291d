//! `kernel ROWS FILE` times the likelihood kernel for benches/peers/speed.py. It writes the inputs
//! and outputs to FILE as little-endian `f64`, and prints the parameters and timings as JSON.

use anyhow::Context;
use hueless_benches::{Dimensions, Problem};
use pulp::{Arch, Simd, WithSimd};
use serde_json::json;
use std::hint::black_box;
use std::time::Instant;

/// Returns the seconds per call of `function`, as the median of nine samples.
fn measure_seconds(mut function: impl FnMut()) -> f64 {
    let take_sample = |_| {
        let (start, mut call_count) = (Instant::now(), 0.0);
        while start.elapsed().as_millis() < 40 {
            function();
            call_count += 1.0;
        }
        start.elapsed().as_secs_f64() / call_count
    };
    let mut samples: Vec<f64> = (0..9).map(take_sample).collect();
    *samples.select_nth_unstable_by(4, f64::total_cmp).1
}

const ITERATION_COUNT: usize = 100_000;
const ACCUMULATOR_COUNT: usize = 12;

/// Independent fused multiply-adds, which run at a core's peak rate. Returns the SIMD lane count.
struct PeakFlopsKernel;

impl WithSimd for PeakFlopsKernel {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let factor = simd.splat_f64s(black_box(0.5));
        let mut accumulators = black_box([simd.splat_f64s(1.0); ACCUMULATOR_COUNT]);
        for _ in 0..ITERATION_COUNT {
            for accumulator in &mut accumulators {
                *accumulator = simd.mul_add_e_f64s(*accumulator, factor, factor);
            }
        }
        black_box(accumulators);
        S::F64_LANES
    }
}

fn main() -> anyhow::Result<()> {
    let [row_count, path] =
        [1, 2].map(|index| std::env::args().nth(index).context("usage: kernel ROWS FILE"));
    let dimensions = Dimensions { row_count: row_count?.parse()?, ..Dimensions::default() };
    let Problem { data, network, noise, mut likelihood } = Problem::new(dimensions)?;
    let columns = data.x().col_iter().chain(data.y().col_iter());
    let bytes = columns.flat_map(|column| column.iter().flat_map(|value| value.to_le_bytes()));
    std::fs::write(path?, Vec::from_iter(bytes))?;

    let mut simd_levels = Vec::new();
    let architectures = mlp_core::detect_simd_levels().into_iter();
    for arch in architectures.filter(|arch| !matches!(arch, Arch::Scalar)) {
        likelihood = likelihood.with_arch(arch);
        // The optimizers also call the kernel from inside the thread pool.
        let seconds = rayon::scope(|_| {
            measure_seconds(|| drop(black_box(likelihood.evaluate(network.weights(), &noise))))
        });
        let lane_count = arch.dispatch(PeakFlopsKernel);
        let flop_count = 2 * ITERATION_COUNT * ACCUMULATOR_COUNT * lane_count;
        let peak_flops = flop_count as f64 / measure_seconds(|| _ = arch.dispatch(PeakFlopsKernel));
        simd_levels
            .push(json!({"lane_count": lane_count, "seconds": seconds, "peak_flops": peak_flops}));
    }
    let evaluation = likelihood.evaluate(network.weights(), &noise)?;
    let noise_ar::Noise::Ar(ar_noise) = &noise else { unreachable!("a `Problem` has AR noise") };
    let result = json!({
        "unit_count": dimensions.unit_count,
        "weights": network.weights(),
        "phi": ar_noise.phi()[(0, 0)],
        "variance": ar_noise.sigma()[(0, 0)],
        "cost": evaluation.cost,
        "gradient": evaluation.weight_gradient,
        "simd_levels": simd_levels,
    });
    println!("{result}");
    Ok(())
}
