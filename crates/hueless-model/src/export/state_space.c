/* A view of one state-space model in the tables and in hueless_state. */
typedef struct {
    int is_gru, state_count, tap_count, unit_count, is_bounded;
    const double *bounds, *weights;
    double *current, *next;
} hueless_state_space_model;

static double hueless_dot(const double *weights, int stride, const double *values, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += weights[i * stride] * values[i];
    return sum;
}

/* Clamps `value` to the bounds of the state or tap `source`, if the model has bounds. */
static double hueless_clamp_source(const hueless_state_space_model *model, int source, double value) {
    if (!model->is_bounded) return value;
    return hueless_clamp(value, model->bounds[2 * source], model->bounds[2 * source + 1]);
}

/* Both step functions take z = [states, taps, 1], set the next states, and return the output. */
static double hueless_step_tanh(const hueless_state_space_model *model, double *z) {
    const int source_count = model->state_count + model->tap_count + 1, column_count = source_count + model->unit_count;
    const double *weight = model->weights;
    for (int unit = source_count; unit < column_count; unit++, weight += source_count) z[unit] = tanh(hueless_dot(weight, 1, z, source_count));
    for (int i = 0; i < model->state_count; i++, weight += column_count) model->next[i] = hueless_dot(weight, 1, z, column_count);
    return hueless_dot(weight, 1, z, column_count);
}

static double hueless_step_gru(const hueless_state_space_model *model, const double *z) {
    const int state_count = HUELESS_GRU_STATES, source_count = state_count + model->tap_count + 1, gate_width = 3 * state_count;
    const double *output_weights = model->weights + source_count * gate_width;
    for (int i = 0; i < state_count; i++) {
        const double *weight = model->weights + i;
        const double update = 0.5 + 0.5 * tanh(0.5 * hueless_dot(weight, gate_width, z, source_count));
        const double reset = 0.5 + 0.5 * tanh(0.5 * hueless_dot(weight + state_count, gate_width, z, source_count));
        const double recurrent = hueless_dot(weight + 2 * state_count, gate_width, z, state_count);
        const double input_term = hueless_dot(weight + 2 * state_count + state_count * gate_width, gate_width, z + state_count, model->tap_count + 1);
        model->next[i] = z[i] + update * (tanh(reset * recurrent + input_term) - z[i]);
    }
    return hueless_dot(output_weights, 1, model->next, state_count) + hueless_dot(output_weights + state_count, 1, z + state_count, model->tap_count + 1);
}

/* Sets the initial states of a series, and returns the step count of its first row. */
static int hueless_initialize_states(const hueless_state_space_model *model, const double *weights_end, const double *tap_values) {
    const int slope_count = model->is_gru ? 0 : model->tap_count;
    const double *initial_weights = weights_end - model->state_count * (slope_count + 1);
    for (int i = 0; i < model->state_count; i++, initial_weights += slope_count + 1) {
        model->next[i] = hueless_dot(initial_weights, 1, tap_values, slope_count) + initial_weights[slope_count];
    }
    return model->is_gru ? 1 + HUELESS_BURN_IN_STEPS : 1;
}

/* Returns the conditional mean of an AR(1) input at `step` of a gap of `steps`. */
static double hueless_interpolate_gap(double autocorrelation, double before, double after, int step, int steps) {
    const double rho_before = pow(autocorrelation, step), rho_after = pow(autocorrelation, steps - step), rho_gap = rho_before * rho_after;
    return (before * (rho_before - rho_gap * rho_after) + after * (rho_after - rho_gap * rho_before)) / (1 - rho_gap * rho_gap);
}

/* Adds each model's weighted output. A sample in the same grid step as the previous one replaces it. */
static void hueless_add_state_space_models(hueless_state *state, double step_delta, const double *terms, double *outputs) {
    const double elapsed = state->state_space_time_remainder + step_delta, whole_steps = floor(elapsed + 0.5);
    const int is_restart = !state->is_started || !(whole_steps <= HUELESS_MAX_GAP_STEPS), is_replacement = !is_restart && whole_steps < 1;
    const int steps = is_restart || is_replacement ? 1 : (int)whole_steps;
    const int *layout = hueless_state_space_layout;
    const double *parameter = hueless_state_space_parameters;
    double *state_space_buffer = state->state_space_buffer;
    state->state_space_time_remainder = is_restart ? 0 : elapsed - whole_steps;
    for (int remaining = HUELESS_STATE_SPACE_MODELS; remaining > 0; remaining--) {
        const int state_count = layout[1], tap_count = layout[2], *tap_layout = layout + 7;
        const double *bounds = parameter + 1 + 3 * tap_count, *weights = bounds + 2 * layout[4], *weights_end = weights + layout[5];
        const hueless_state_space_model model = {layout[0], state_count, tap_count, layout[3], layout[4], bounds, weights, state_space_buffer, state_space_buffer + state_count};
        double z[HUELESS_STATE_SPACE_WIDTH + HUELESS_GRU_STATES + 1] = {0}, before[HUELESS_STATE_SPACE_WIDTH + 1] = {0}, output = 0;
        z[state_count + tap_count] = 1;
        for (int step = 1; step <= steps; step++) {
            state_space_buffer = model.next + state_count;
            for (int tap = 0; tap < tap_count; tap++) {
                const int dead_time = tap_layout[2 * tap + 1];
                const double *tap_parameters = parameter + 1 + 3 * tap;
                double value = hueless_clamp(terms[tap_layout[2 * tap]], tap_parameters[0], tap_parameters[1]);
                if (step == 1) before[tap] = state_space_buffer[0];
                if (step < steps) value = hueless_interpolate_gap(tap_parameters[2], before[tap], value, step, steps);
                for (int lag = dead_time; lag > 0 && !is_replacement; lag--) state_space_buffer[lag] = is_restart ? value : state_space_buffer[lag - 1];
                state_space_buffer[0] = value;
                z[state_count + tap] = hueless_clamp_source(&model, state_count + tap, state_space_buffer[dead_time]);
                state_space_buffer += dead_time + 1;
            }
            for (int repeat = is_restart ? hueless_initialize_states(&model, weights_end, z + state_count) : 1; repeat > 0; repeat--) {
                for (int i = 0; i < state_count; i++) {
                    if (!is_replacement) model.current[i] = hueless_clamp_source(&model, i, model.next[i]);
                    z[i] = model.current[i];
                }
                output = model.is_gru ? hueless_step_gru(&model, z) : hueless_step_tanh(&model, z);
            }
        }
        outputs[layout[6]] += parameter[0] * output;
        layout = tap_layout + 2 * tap_count;
        parameter = weights_end;
    }
}
