//! Exports a model as one C99 file: the `.c` templates in this directory, plus constant tables.

mod intervals;
mod networks;
mod random_effects;
mod self_test;
mod state_space;
mod syntax;
mod trees;

use crate::model::encoder::Encoder;
use crate::model::predictive::check_level;
use crate::{Model, Result, require};
use input_filters::STAGE_COUNT;
use networks::MeanTables;
use random_effects::RandomEffectTables;
use self_test::TEST_ROW_COUNT;
use syntax::{format_array, format_string_array};

/// The years whose time zone transitions are exported.
const ZONE_YEARS: std::ops::Range<i16> = 1990..2100;

/// The name, without its prefix, and the value of a preprocessor constant.
type Define = (&'static str, usize);

/// Returns the constants and the table source of `encoder`. Its filters are omitted unless `is_dynamic`.
fn export_encoder(encoder: &Encoder, is_dynamic: bool) -> (Vec<Define>, String) {
    let time_constants = if is_dynamic { &encoder.time_constants[..] } else { &[] };
    let delays = if is_dynamic { &encoder.delayed_terms[..] } else { &[] };
    let filtered_terms = &encoder.filtered_terms;
    let defines = vec![
        ("TIME_CONSTANTS", time_constants.len()),
        ("FILTERED_TERMS", filtered_terms.len()),
        ("STAGES", STAGE_COUNT),
        ("DELAYS", delays.len()),
        ("DELAY_LINE_SIZE", delays.iter().map(|delayed| delayed.filter.dead_time).sum()),
        (
            "FILTER_OUTPUTS",
            delays.len() + STAGE_COUNT * time_constants.len() * filtered_terms.len(),
        ),
    ];
    let scales = encoder.scales.iter().flat_map(|scale| {
        let (low, high) = scale.padded_range();
        [scale.mean, scale.std_dev, low, high]
    });
    let bank_bounds =
        filtered_terms.iter().flat_map(|&term| <[f64; 2]>::from(encoder.filter_bank_bounds(term)));
    let delay_layout = delays.iter().flat_map(|delayed| [delayed.term, delayed.filter.dead_time]);
    let delay_parameters = delays.iter().flat_map(|delayed| {
        let (low, high) = encoder.delay_bounds(delayed.term);
        [low, high, delayed.filter.time_constant]
    });
    let tables = [
        format_array("double", "hueless_scales", scales),
        format_array("double", "hueless_time_step", [encoder.step]),
        format_array("double", "hueless_time_constants", time_constants),
        format_array("int", "hueless_filtered_terms", filtered_terms),
        format_array("double", "hueless_filter_bank_bounds", bank_bounds),
        format_array("int", "hueless_delay_layout", delay_layout),
        format_array("double", "hueless_delay_parameters", delay_parameters),
    ];
    (defines, tables.concat())
}

impl Model {
    /// Returns C99 source for the mean function, its 95% prediction intervals and a self-test. Every
    /// C identifier starts with `prefix`.
    pub fn to_c(&self, prefix: &str) -> Result<String> {
        self.to_c_with_level(prefix, 0.95)
    }

    /// Returns [`Self::to_c`] with prediction intervals at the confidence `level`.
    pub fn to_c_with_level(&self, prefix: &str, level: f64) -> Result<String> {
        check_level(level)?;
        let is_identifier = prefix.starts_with(|first: char| first.is_ascii_lowercase())
            && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        require!(
            is_identifier,
            "prefix must start with a lowercase letter and contain only letters, digits and _, got \
             \"{prefix}\""
        );
        let schema = &self.schema;
        let means = MeanTables::new(self);
        let effects = RandomEffectTables::new(self);
        let (mut defines, encoder_tables) = export_encoder(&self.encoder, self.uses_memory());
        let transitions = (schema.zone.list_transitions(ZONE_YEARS))
            .filter(|_| !schema.cycles.is_empty())
            .unwrap_or_default();
        defines.extend([
            ("ZONE", transitions.len()),
            ("INPUTS", schema.inputs.len()),
            ("OUTPUTS", schema.outputs.len()),
            ("TERMS", schema.terms().len()),
            ("HARMONICS", schema.harmonics().count()),
            ("NETWORKS", means.network_count),
            ("NETWORK_WIDTH", means.max_width),
            ("SERIES", effects.labels.len()),
            ("RANDOM_EFFECTS", effects.effect_count),
            ("TEST_ROWS", TEST_ROW_COUNT),
        ]);
        defines.extend(means.state_space.defines().into_iter().chain(means.trees.defines()));
        let level_counts = schema.inputs.iter().map(|input| input.levels().len());
        let harmonics = schema
            .harmonics()
            .flat_map(|harmonic| [harmonic.cycle.period(), harmonic.order as f64]);
        let transforms = self.output_transforms.iter().flat_map(|transform| {
            [transform.scale.mean, transform.scale.std_dev, f64::from(transform.is_non_negative)]
        });
        let test_rows = self.build_test_rows(effects.labels.first())?;
        let tables = [
            format_array("int", "hueless_level_counts", level_counts),
            format_array("double", "hueless_harmonics", harmonics),
            format_array("double", "hueless_zone", transitions),
            encoder_tables,
            format_array("double", "hueless_output_transforms", transforms),
            means.networks.to_source("network"),
            means.state_space.to_source(),
            means.trees.to_source(),
            effects.design.to_source("random_effect"),
            format_array("double", "hueless_random_effects", effects.estimates),
            format_array("double", "hueless_interval_parameters", self.build_interval_table(level)),
            format_array("double", "hueless_test_rows", test_rows),
        ];
        let time_unit = match (self.uses_memory() || !schema.cycles.is_empty(), schema.has_dates) {
            (false, _) => "any unit: this model ignores it",
            (true, true) if schema.zone.name().is_some() => "seconds since 1970 in UTC",
            (true, true) => "seconds since 1970",
            (true, false) => "the unit of the training time column",
        };
        let format_define = |(name, value): &Define| format!("#define HUELESS_{name} {value}\n");
        let source = include_str!("model.c")
            .replace("@STATE_SPACE@", include_str!("state_space.c"))
            .replace("@TREES@", include_str!("trees.c"))
            .replace("@DEFINES@", &String::from_iter(defines.iter().map(format_define)))
            .replace("@INTERVALS@", include_str!("intervals.c"))
            .replace("@LEVEL@", &level.to_string())
            .replace("@TIME@", time_unit)
            .replace("@TABLES@", &format!("@NAMES@\n{}", tables.concat()))
            .replace("hueless_", &format!("{prefix}_"))
            .replace("HUELESS_", &format!("{}_", prefix.to_uppercase()));
        // The user's strings are inserted last, so that no replacement applies to them.
        let input_names = schema.inputs.iter().map(|input| &input.name);
        let level_names = schema.inputs.iter().flat_map(|input| input.levels());
        let names = [
            format_string_array(&format!("{prefix}_input_names"), input_names),
            format_string_array(&format!("{prefix}_output_names"), schema.outputs.iter()),
            format_string_array(&format!("{prefix}_level_names"), level_names),
            format_string_array(&format!("{prefix}_series_names"), effects.labels.iter()),
        ];
        Ok(source.replace("@NAMES@", &names.concat()))
    }
}
