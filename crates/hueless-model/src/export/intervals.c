/* Evaluates a piecewise linear function. `table` has the knot count, followed by each knot's x and y. */
static double hueless_interpolate(const double *table, double x) {
    const double *point = table + 1, *last = point + 2 * ((int)table[0] - 1);
    while (point < last && point[2] <= x) point += 2;
    if (point == last || x <= point[0]) return point[1];
    return point[1] + (point[3] - point[1]) * (x - point[0]) / (point[2] - point[0]);
}

int hueless_predict_interval(hueless_state *state, double time, const double *inputs, double *outputs,
                             double *lows, double *highs) {
    const int status = hueless_predict(state, time, inputs, outputs);
    const int is_training_series = state->series >= 0 && state->series < HUELESS_SERIES;
    const double *parameter = hueless_interval_parameters;
    double terms[HUELESS_TERMS + 1] = {0};
    for (int output = 0; output < HUELESS_OUTPUTS; output++) lows[output] = highs[output] = NAN;
    if (status == HUELESS_BAD_INPUT) return status;
    hueless_encode(inputs, hueless_to_local_time(state, time), terms);
    for (int remaining = HUELESS_OUTPUTS; remaining > 0; remaining--) {
        const int output = (int)parameter[0];
        const double *transform = hueless_output_transforms + 3 * output, *scale_function = parameter + 6 + HUELESS_TERMS;
        const double *zero_probability = scale_function + 1 + 2 * (int)scale_function[0];
        const double mean = (outputs[output] - transform[0]) / transform[1], noise_scale = hueless_interpolate(scale_function, mean);
        const double below = parameter[2] * noise_scale, above = parameter[3] * noise_scale;
        const double center = outputs[output] + transform[1] * parameter[1] * noise_scale;
        double mean_term = parameter[is_training_series ? 4 : 5];
        for (int term = 0; term < HUELESS_TERMS; term++) {
            const double *scale = hueless_scales + 4 * term;
            const double distance = (terms[term] - hueless_clamp(terms[term], scale[2], scale[3])) / scale[1];
            mean_term += parameter[6 + term] * distance * distance;
        }
        lows[output] = center - transform[1] * sqrt(below * below + mean_term);
        highs[output] = center + transform[1] * sqrt(above * above + mean_term);
        if (transform[2] != 0) highs[output] = fmax(highs[output], 0);
        if ((transform[2] != 0 && lows[output] < 0) || hueless_interpolate(zero_probability, mean) > (1 - HUELESS_LEVEL) / 2) lows[output] = 0;
        parameter = zero_probability + 1 + 2 * (int)zero_probability[0];
    }
    return status;
}
