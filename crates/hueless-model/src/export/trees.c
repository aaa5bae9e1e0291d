/* Adds each forest's weighted value. Each level of a tree compares one input's bin with a threshold. */
static void hueless_add_trees(const double *features, double *outputs) {
    const int *layout = hueless_forest_layout;
    const double *parameter = hueless_forest_parameters;
    const float *leaf_values = hueless_leaf_values;
    for (int forest = 0; forest < HUELESS_FORESTS; forest++) {
        const int output = *layout++;
        const int input_count = *layout++;
        const int tree_count = *layout++;
        const double fold_weight = *parameter++;
        int bins[HUELESS_FOREST_WIDTH + 1] = {0};
        for (int input = 0; input < input_count; input++) {
            double value = 0;
            for (int remaining = *layout++; remaining > 0; remaining--) value += *parameter++ * features[*layout++];
            for (int remaining = *layout++; remaining > 0; remaining--) bins[input] += *parameter++ < value;
        }
        for (int tree = 0; tree < tree_count; tree++, leaf_values += 1 << HUELESS_DEPTH) {
            int leaf = 0;
            for (int level = 0; level < HUELESS_DEPTH; level++, layout += 2) leaf = 2 * leaf + (bins[layout[0]] > layout[1]);
            outputs[output] += fold_weight * (double)leaf_values[leaf];
        }
    }
}
