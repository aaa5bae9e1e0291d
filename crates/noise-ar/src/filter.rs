//! SIMD loops of the AR filter, compiled once per SIMD level.

use pulp::Arch;

/// Enough independent sums to hide the latency of four AVX-512 additions.
const LANES: usize = 32;

/// Runs an inlined closure at SIMD level `arch`. Without the `FnOnce` bound it would be called
/// through a shim that is compiled for the baseline instruction set only.
#[inline(always)]
pub fn dispatch_simd<T>(arch: Arch, operation: impl FnOnce() -> T) -> T {
    arch.dispatch(operation)
}

#[inline(always)]
fn get_window(values: &[f64], start: usize) -> &[f64; LANES] {
    values[start..].first_chunk().expect("the caller checked the length")
}

/// `out[i] = Σₖ taps[k] · values[i + k]`.
pub fn convolve(arch: Arch, out: &mut [f64], values: &[f64], taps: &[f64]) {
    dispatch_simd(
        arch,
        #[inline(always)]
        || {
            let Some(last_start) = out.len().checked_sub(LANES) else {
                for (start, out) in out.iter_mut().enumerate() {
                    *out = taps.iter().zip(&values[start..]).map(|(tap, value)| tap * value).sum();
                }
                return;
            };
            for block in 0..out.len().div_ceil(LANES) {
                let start = (block * LANES).min(last_start);
                let mut sums = [0.0; LANES];
                for (lag, tap) in taps.iter().enumerate() {
                    let values = get_window(values, start + lag);
                    for lane in 0..LANES {
                        sums[lane] += tap * values[lane];
                    }
                }
                out[start..][..LANES].copy_from_slice(&sums);
            }
        },
    );
}

/// `out ← out_factor · out + factor · values`.
pub fn axpby(arch: Arch, out_factor: f64, out: &mut [f64], factor: f64, values: &[f64]) {
    dispatch_simd(
        arch,
        #[inline(always)]
        || {
            out.iter_mut()
                .zip(values)
                .for_each(|(out, value)| *out = out_factor * *out + factor * value)
        },
    );
}

pub fn dot(arch: Arch, left: &[f64], right: &[f64]) -> f64 {
    struct Dot<'a>(&'a [f64], &'a [f64]);
    impl pulp::WithSimd for Dot<'_> {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, simd: S) -> f64 {
            let (left, left_tail) = S::as_simd_f64s(self.0);
            let (right, right_tail) = S::as_simd_f64s(self.1);
            let ((left, left_remainder), (right, right_remainder)) =
                (left.as_chunks::<4>(), right.as_chunks::<4>());
            let mut sums = [simd.splat_f64s(0.0); 4];
            for (left, right) in left.iter().zip(right) {
                for lane in 0..4 {
                    sums[lane] = simd.mul_add_e_f64s(left[lane], right[lane], sums[lane]);
                }
            }
            let mut sum =
                simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
            for (&left, &right) in left_remainder.iter().zip(right_remainder) {
                sum = simd.mul_add_e_f64s(left, right, sum);
            }
            let (left, right) =
                (simd.partial_load_f64s(left_tail), simd.partial_load_f64s(right_tail));
            simd.reduce_sum_f64s(simd.mul_add_e_f64s(left, right, sum))
        }
    }
    arch.dispatch(Dot(left, &right[..left.len()]))
}
