//! Round trips and validation of the `serde` feature.

use insta::assert_snapshot;
use mlp_core::{Architecture, Network};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::json;

#[test]
fn network_round_trips_exactly() {
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    for hidden_sizes in [&[][..], &[3], &[4, 2]] {
        let architecture = Architecture::perceptron(2, hidden_sizes, 3).unwrap();
        for architecture in [architecture.clone().with_linear_term(), architecture] {
            let network = Network::random(architecture, rng);
            let json = serde_json::to_string(&network).unwrap();
            assert_eq!(serde_json::from_str::<Network>(&json).unwrap(), network);
        }
    }
}

#[test]
fn serialized_format_is_stable() {
    let network = Network::zeros(Architecture::perceptron(1, &[1], 1).unwrap());
    assert_snapshot!(serde_json::to_string(&network).unwrap(), @r#"{"architecture":{"input_count":1,"hidden_sizes":[1],"output_count":1,"has_linear_term":false},"weights":[0.0,0.0,0.0,0.0]}"#);
}

#[test]
fn deserialization_rejects_invalid_networks() {
    let get_error = |hidden_sizes: &[usize], output_count: usize| {
        let architecture = json!({
            "input_count": 1,
            "hidden_sizes": hidden_sizes,
            "output_count": output_count,
            "has_linear_term": false,
        });
        let network = json!({ "architecture": architecture, "weights": [1.0] });
        serde_json::from_value::<Network>(network).unwrap_err()
    };
    assert_snapshot!(get_error(&[1], 1), @"weights.len() must be 4, got 1");
    assert_snapshot!(get_error(&[1], 0), @"output_count must be at least 1, got 0");
    assert_snapshot!(get_error(&[2, 0], 1), @"each of hidden_sizes must be at least 1, got 0");
    assert_snapshot!(get_error(&[1 << 32, 1 << 32], 1), @"the weight count of layer sizes [1, 4294967296, 4294967296, 1] overflows usize");
}
