//! The stationary covariance of AR noise, and its derivative.
//!
//! With diagonal Φ the Kronecker system of equations 21-22 and 33-36 splits into one small system
//! per pair of outputs. Its unknowns are c(h) = E[ξᵢ(t) ξⱼ(t−h)] / σᵢⱼ for h from −q to q.

use crate::{ArNoise, Error, Noise};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};

/// The inverse of V_q, where σ² V_q is the covariance of q adjacent values (equation 44).
pub fn galbraith_inverse(phi: &[f64]) -> Mat<f64> {
    let order = phi.len();
    let c = |k: usize| if k == 0 { -1.0 } else { phi[k - 1] };
    let mut inverse = Mat::zeros(order, order);
    for offset in 0..order {
        // Each step down a diagonal adds one term to each sum of (44).
        let mut entry = 0.0;
        for i in 0..order - offset {
            entry += c(i) * c(i + offset) - c(order - i - offset) * c(order - i);
            inverse[(i, i + offset)] = entry;
            inverse[(i + offset, i)] = entry;
        }
    }
    inverse
}

/// Returns the one-step prediction of the filter `phi` from `history`, whose latest value is last.
pub fn predict_next(phi: &[f64], history: &[f64]) -> f64 {
    phi.iter().zip(history.iter().rev()).map(|(phi, value)| phi * value).sum()
}

/// Builds equation 49 for one pair of outputs. Row q + h is the equation of c(h); the right-hand
/// side is 1 in row q and 0 elsewhere.
fn build_pair_system(left: &[f64], right: &[f64]) -> Mat<f64> {
    let order = left.len();
    let mut system = Mat::identity(2 * order + 1, 2 * order + 1);
    for lag in 1..=order {
        for row in order..=2 * order {
            system[(row, row - lag)] -= left[lag - 1];
        }
        for row in 0..order {
            system[(row, row + lag)] -= right[lag - 1];
        }
    }
    system
}

fn make_unit_vector(dim: usize, index: usize) -> Col<f64> {
    Col::from_fn(dim, |row| f64::from(row == index))
}

/// c(−q), …, c(q) for outputs i and j.
pub fn solve_pair_covariances(noise: &ArNoise, i: usize, j: usize) -> Result<Vec<f64>, Error> {
    let (left, right) = (noise.filter(i), noise.filter(j));
    let order = left.len();
    Ok(match order {
        0 => vec![1.0],
        1 => {
            let lag_zero = 1.0 / (1.0 - left[0] * right[0]); // equation 23
            vec![right[0] * lag_zero, lag_zero, left[0] * lag_zero]
        }
        _ if i == j => {
            let inverse = galbraith_inverse(left).llt(Side::Lower);
            let autocovariances = inverse
                .map_err(|_| Error::NotPositiveDefinite { name: "the stationary covariance" })?
                .solve(make_unit_vector(order, 0));
            let mut autocovariances: Vec<f64> = autocovariances.iter().copied().collect();
            autocovariances.push(predict_next(left, &autocovariances));
            autocovariances[1..].iter().rev().chain(&autocovariances).copied().collect()
        }
        _ => {
            let system = build_pair_system(left, right).partial_piv_lu();
            system.solve(make_unit_vector(2 * order + 1, order)).iter().copied().collect()
        }
    })
}

/// Yields (row, column, index into c) for each state covariance entry of outputs `i` and `j`.
fn iter_state_entries(
    noise: &ArNoise,
    i: usize,
    j: usize,
) -> impl Iterator<Item = (usize, usize, usize)> {
    let (order, output_count) = (noise.order(), noise.output_count());
    let lag_count = order.max(1);
    (0..lag_count).flat_map(move |a| {
        (0..lag_count).map(move |b| (a * output_count + i, b * output_count + j, order + b - a))
    })
}

/// Returns the covariance of the state (ξ(t), ξ(t−1), …), in row-major order.
pub fn compute_state_covariance(noise: &Noise) -> Result<Vec<f64>, Error> {
    match noise {
        Noise::Ar(noise) => compute_ar_state_covariance(noise),
        Noise::Continuous(noise) => Ok(noise.state_covariance()),
    }
}

fn compute_ar_state_covariance(noise: &ArNoise) -> Result<Vec<f64>, Error> {
    let dim = noise.order().max(1) * noise.output_count();
    let mut covariance = vec![0.0; dim * dim];
    for i in 0..noise.output_count() {
        for j in 0..=i {
            let pair = solve_pair_covariances(noise, i, j)?;
            for (row, column, lag) in iter_state_entries(noise, i, j) {
                let entry = noise.sigma()[(i, j)] * pair[lag];
                covariance[row * dim + column] = entry;
                covariance[column * dim + row] = entry;
            }
        }
    }
    Ok(covariance)
}

/// Backpropagates `state_gradient`, with respect to the state covariance, into `phi_gradient` and
/// `sigma_gradient`.
pub fn backpropagate(
    noise: &ArNoise,
    state_gradient: &[f64],
    phi_gradient: &mut [f64],
    sigma_gradient: &mut [f64],
) -> Result<(), Error> {
    let (order, output_count) = (noise.order(), noise.output_count());
    let dim = order.max(1) * output_count;
    for i in 0..output_count {
        for j in 0..=i {
            let pair = solve_pair_covariances(noise, i, j)?;
            let mut pair_gradient = vec![0.0; pair.len()];
            for (row, column, lag) in iter_state_entries(noise, i, j) {
                let mirrored = if i == j { 0.0 } else { state_gradient[column * dim + row] };
                pair_gradient[lag] += state_gradient[row * dim + column] + mirrored;
            }
            sigma_gradient[i * output_count + j] +=
                pair.iter().zip(&pair_gradient).map(|(c, g)| c * g).sum::<f64>();
            let scale = noise.sigma()[(i, j)];
            if order == 1 {
                // The derivative of equation 23; a state of one row holds only c(0).
                let common_factor = scale * pair_gradient[1] * pair[1] * pair[1];
                phi_gradient[i] += common_factor * noise.filter(j)[0];
                phi_gradient[j] += common_factor * noise.filter(i)[0];
            } else if order > 1 {
                let system = build_pair_system(noise.filter(i), noise.filter(j)).partial_piv_lu();
                let adjoint =
                    system.solve_transpose(Col::from_fn(pair.len(), |h| scale * pair_gradient[h]));
                for lag in 1..=order {
                    phi_gradient[i * order + lag - 1] +=
                        (order..=2 * order).map(|h| adjoint[h] * pair[h - lag]).sum::<f64>();
                    phi_gradient[j * order + lag - 1] +=
                        (0..order).map(|h| adjoint[h] * pair[h + lag]).sum::<f64>();
                }
            }
        }
    }
    Ok(())
}
