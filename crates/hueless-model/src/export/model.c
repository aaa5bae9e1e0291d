/* A model fitted by hueless, in C99. It needs only libm, and allocates nothing.
 *
 *     hueless_state state;
 *     hueless_reset(&state);
 *     status = hueless_predict(&state, time, inputs, outputs);    for each sample, in time order
 *
 * The names below give the order of the inputs and outputs. A category is passed as the index of
 * its level, a date as days since 1970, and a cumulative column as its increment per step.
 *
 * Define HUELESS_DECLARATIONS_ONLY to include this file as its own header.
 * Define HUELESS_MAIN for a program that runs the self-test.
 */
#ifndef HUELESS_DECLARED
#define HUELESS_DECLARED

@DEFINES@
#if HUELESS_FILTER_OUTPUTS + HUELESS_HARMONICS > 0
/* In 32 bits, seconds since 1970 resolve to two minutes. For AVR, compile with -mdouble=64. */
typedef char hueless_time_needs_a_double_of_64_bits[sizeof(double) >= 8 ? 1 : -1];
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { HUELESS_OK, HUELESS_OUTSIDE_RANGE, HUELESS_BAD_INPUT };

typedef struct {
    double filter_outputs[HUELESS_FILTER_OUTPUTS + 1];
    /* The ring buffers of the delay filters, and the index of each one's oldest input. */
    double delay_lines[HUELESS_DELAY_LINE_SIZE + 1];
    int oldest_indices[HUELESS_DELAYS + 1];
    /* Each state-space model's current states, next states and delay lines. */
    double state_space_buffer[HUELESS_STATE_SPACE_BUFFER_SIZE + 1];
    /* The last sample's offset, in steps, from the grid of the delay filters and of the state-space models. */
    double delay_time_remainder;
    double state_space_time_remainder;
    double time;
    /* Local time minus `time`, in seconds. Only calendar cycles use it,
     * and only if the model has no time zone (HUELESS_ZONE is 0). */
    double utc_offset;
    int is_started;
    /* The index into hueless_series_names, which selects the random effects; or -1 for a new series. */
    int series;
} hueless_state;

extern const char *const hueless_input_names[];
extern const char *const hueless_output_names[];
/* The levels of each category in turn. */
extern const char *const hueless_level_names[];
/* The series that have random effects. */
extern const char *const hueless_series_names[];

/* Starts a new series. The filters start at the steady state of its first sample. */
void hueless_reset(hueless_state *state);

/* `time` is in @TIME@.
 * HUELESS_BAD_INPUT means a missing or infinite value, an unknown level, or a decreasing
 * time: the outputs are then NaN, and the state is unchanged. */
int hueless_predict(hueless_state *state, double time, const double *inputs, double *outputs);

/* Like hueless_predict, with the prediction interval at the confidence level HUELESS_LEVEL. */
#define HUELESS_LEVEL @LEVEL@
int hueless_predict_interval(hueless_state *state, double time, const double *inputs, double *outputs,
                             double *lows, double *highs);

/* Returns 1 if this build reproduces the predictions of hueless. */
int hueless_self_test(void);

#ifdef __cplusplus
}
#endif

#endif
#ifndef HUELESS_DECLARATIONS_ONLY

#include <math.h>

@TABLES@
static double hueless_clamp(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}

/* hueless_zone has the initial UTC offset, followed by each transition's time and new offset. */
static double hueless_to_local_time(const hueless_state *state, double time) {
    int i = 0;
    if (HUELESS_ZONE == 0) return time + state->utc_offset;
    while (i + 2 < HUELESS_ZONE && hueless_zone[i + 1] <= time) i += 2;
    return time + hueless_zone[i];
}

/* Writes the numeric, indicator and harmonic terms. Returns 0 if an input is invalid. */
static int hueless_encode(const double *inputs, double local_time, double *terms) {
    for (int input = 0; input < HUELESS_INPUTS; input++) {
        const double value = inputs[input];
        const int level_count = hueless_level_counts[input];
        if (!isfinite(value)) return 0;
        if (level_count == 0) *terms++ = value;
        else if (value < 0 || value >= level_count || value != floor(value)) return 0;
        for (int level = 1; level < level_count; level++) *terms++ = value == level;
    }
    for (int index = 0; index < HUELESS_HARMONICS; index++) {
        const double period = hueless_harmonics[2 * index], order = hueless_harmonics[2 * index + 1];
        const double angle = 6.283185307179586 * fmod(order * local_time, period) / period;
        *terms++ = sin(angle);
        *terms++ = cos(angle);
    }
    return 1;
}

/* Each feature is the output of a first-order-plus-dead-time filter minus its term. */
static void hueless_run_delay_filters(hueless_state *state, double steps, double *features) {
    const double whole_steps = floor(steps + state->delay_time_remainder + 0.5);
    double *delay_line = state->delay_lines;
    state->delay_time_remainder = state->is_started ? state->delay_time_remainder + (steps - whole_steps) : 0;
    for (int delay = 0; delay < HUELESS_DELAYS; delay++) {
        const int term = hueless_delay_layout[2 * delay], dead_time = hueless_delay_layout[2 * delay + 1];
        const double *parameters = hueless_delay_parameters + 3 * delay;
        const double value = hueless_clamp(features[term], parameters[0], parameters[1]), tau = parameters[2];
        double *const output = state->filter_outputs + delay;
        double remaining = dead_time > 0 ? whole_steps : steps;
        if (!state->is_started) {
            for (int i = 0; i < dead_time; i++) delay_line[i] = value;
            *output = value;
        } else {
            for (int i = 0; i < dead_time && remaining > 0; i++, remaining--) {
                const double delayed = delay_line[state->oldest_indices[delay]];
                delay_line[state->oldest_indices[delay]] = value;
                if (++state->oldest_indices[delay] == dead_time) state->oldest_indices[delay] = 0;
                *output = delayed + (tau > 0 ? exp(-1 / tau) : 0) * (*output - delayed);
            }
            if (remaining > 0 || dead_time == 0) *output = value + (tau > 0 ? exp(-remaining / tau) : 0) * (*output - value);
        }
        features[HUELESS_TERMS + delay] = *output - features[term];
        delay_line += dead_time;
    }
}

/* Each feature is a term minus one stage of a cascade of low-pass filters. */
static void hueless_run_filter_bank(hueless_state *state, double steps, double *features) {
    for (int cascade = 0; cascade < HUELESS_TIME_CONSTANTS; cascade++) {
        const double decay_factor = state->is_started ? exp(-steps / hueless_time_constants[cascade]) : 0;
        for (int slot = 0; slot < HUELESS_FILTERED_TERMS; slot++) {
            const double *bounds = hueless_filter_bank_bounds + 2 * slot;
            const double value = hueless_clamp(features[hueless_filtered_terms[slot]], bounds[0], bounds[1]);
            double stage_input = value;
            for (int stage = 0; stage < HUELESS_STAGES; stage++) {
                const int index = HUELESS_DELAYS + (HUELESS_STAGES * cascade + stage) * HUELESS_FILTERED_TERMS + slot;
                stage_input = state->filter_outputs[index] = stage_input + decay_factor * (state->filter_outputs[index] - stage_input);
                features[HUELESS_TERMS + index] = value - stage_input;
            }
        }
    }
}

/* link[0] is the output's mean, or 0 for the identity link. Above link[1] the exponential is linear. */
static double hueless_inverse_link_derivative(const double *link, double value) {
    return exp(fmin(value, link[1]) / link[0]);
}

static double hueless_apply_inverse_link(const double *link, double value) {
    if (link[0] == 0) return value;
    return hueless_inverse_link_derivative(link, value) * (link[0] + fmax(value - link[1], 0)) - link[0];
}

/* Adds each network's weighted value to `outputs`. The tables store the networks consecutively. */
static void hueless_add_networks(const double *features, double *outputs) {
    const int *layout = hueless_network_layout;
    const double *parameter = hueless_network_parameters;
    for (int network = 0; network < HUELESS_NETWORKS; network++) {
        double values[HUELESS_NETWORK_WIDTH];
        const int input_count = *layout++;
        const int unit_count = *layout++;
        double *const x = values + unit_count;
        for (int input = 0; input < input_count; input++) {
            x[input] = 0;
            for (int remaining = *layout++; remaining > 0; remaining--) x[input] += *parameter++ * features[*layout++];
            if (unit_count > 0) {
                x[input] = hueless_clamp(x[input], parameter[0], parameter[1]);
                parameter += 2;
            }
        }
        for (int unit = 0; unit < unit_count; unit++) {
            double sum = 0;
            for (int input = 0; input < input_count; input++) sum += *parameter++ * x[input];
            values[unit] = tanh(sum + *parameter++);
        }
        for (int remaining = *layout++; remaining > 0; remaining--) {
            double sum = 0;
            for (int source = 0; source < unit_count + input_count; source++) sum += *parameter++ * values[source];
            outputs[*layout++] += parameter[3] * hueless_apply_inverse_link(parameter + 1, sum + parameter[0]);
            parameter += 4;
        }
    }
}

@STATE_SPACE@
@TREES@
/* Adds the random intercepts and slopes of `series` to the population means in `outputs`. */
static void hueless_add_random_effects(int series, const double *features, double *outputs) {
    const int *layout = hueless_random_effect_layout;
    const double *parameter = hueless_random_effect_parameters;
    double offsets[HUELESS_OUTPUTS] = {0};
    for (int effect = 0; effect < HUELESS_RANDOM_EFFECTS; effect++) {
        const int output = *layout++;
        const int weight_count = *layout++;
        const double *link = parameter;
        double loading = weight_count == 0;
        parameter += 2;
        for (int i = 0; i < weight_count; i++) loading += *parameter++ * features[*layout++];
        if (link[0] != 0) loading *= hueless_clamp(1 + outputs[output] / link[0], 0, hueless_inverse_link_derivative(link, link[1]));
        offsets[output] += loading * hueless_random_effects[series * HUELESS_RANDOM_EFFECTS + effect];
    }
    for (int output = 0; output < HUELESS_OUTPUTS; output++) outputs[output] += offsets[output];
}

void hueless_reset(hueless_state *state) {
    const hueless_state initial = {{0}, {0}, {0}, {0}, 0, 0, 0, 0, 0, -1};
    *state = initial;
}

int hueless_predict(hueless_state *state, double time, const double *inputs, double *outputs) {
    double features[HUELESS_TERMS + HUELESS_FILTER_OUTPUTS + 1];
    const int is_invalid_time = (HUELESS_FILTER_OUTPUTS + HUELESS_HARMONICS > 0 && !isfinite(time))
        || (HUELESS_FILTER_OUTPUTS > 0 && state->is_started && time < state->time);
    const int is_invalid = is_invalid_time || !hueless_encode(inputs, hueless_to_local_time(state, time), features);
    const double steps = (time - state->time) / hueless_time_step[0];
    int status = HUELESS_OK;
    for (int output = 0; output < HUELESS_OUTPUTS; output++) outputs[output] = is_invalid ? NAN : 0;
    if (is_invalid) return HUELESS_BAD_INPUT;
    for (int term = 0; term < HUELESS_TERMS; term++) {
        const double *scale = hueless_scales + 4 * term;
        if (features[term] < scale[2] || features[term] > scale[3]) status = HUELESS_OUTSIDE_RANGE;
        features[term] = (features[term] - scale[0]) / scale[1];
    }
    hueless_run_delay_filters(state, steps, features);
    hueless_run_filter_bank(state, steps, features);
    hueless_add_state_space_models(state, steps, features, outputs);
    state->time = time;
    state->is_started = 1;
    hueless_add_networks(features, outputs);
    hueless_add_trees(features, outputs);
    if (state->series >= 0 && state->series < HUELESS_SERIES) hueless_add_random_effects(state->series, features, outputs);
    for (int output = 0; output < HUELESS_OUTPUTS; output++) {
        const double *transform = hueless_output_transforms + 3 * output;
        outputs[output] = transform[0] + transform[1] * outputs[output];
        if (transform[2] != 0 && outputs[output] < 0) outputs[output] = 0;
    }
    return status;
}

@INTERVALS@
/* Each test row has a time, the inputs, and each expected output with its tolerance. */
int hueless_self_test(void) {
    const double *row = hueless_test_rows;
    hueless_state state;
    hueless_reset(&state);
    state.series = 0;
    for (int remaining = HUELESS_TEST_ROWS; remaining > 0; remaining--) {
        double outputs[HUELESS_OUTPUTS];
        hueless_predict(&state, row[0], row + 1, outputs);
        row += 1 + HUELESS_INPUTS;
        for (int output = 0; output < HUELESS_OUTPUTS; output++, row += 2) {
            if (!(fabs(outputs[output] - row[0]) <= row[1] * (sizeof(double) < 8 ? 1e5 : 1))) return 0;
        }
    }
    return 1;
}

#ifdef HUELESS_MAIN
int main(void) {
    return !hueless_self_test();
}
#endif

#endif
