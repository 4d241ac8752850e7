// The penalty for violated limits, and the decisions between rounds of refinement. They follow `RefinementOptions`, as
// backends/cpu/jit/label_propagation.py does.

__device__ inline float penalize(const Plan& plan, float violation) {
  return violation > 0 ? plan.violation_offset + violation * (1 + 0.5f * plan.curvature * violation) : 0.0f;
}

// How a part's penalty in one column changes if it takes `weight`, after it has taken `earlier_weight`.
__device__ inline float compute_penalty_change(const Plan& plan, Penalty penalty, float weight, float earlier_weight) {
  float excess = penalty.excess + earlier_weight, deficit = penalty.deficit - earlier_weight;
  return penalty.excess_penalty * (penalize(plan, excess + weight) - penalize(plan, excess)) +
         penalty.deficit_penalty * (penalize(plan, deficit - weight) - penalize(plan, deficit));
}

// How the part's penalty changes if it takes the vertex or, with a `sign` of -1, gives it up.
__device__ inline float compute_penalty_change(const Search& search, const Plan& plan, int vertex, int part,
                                               float sign) {
  float change = 0;
#pragma unroll 1
  for (int column = 0; column < search.column_count; column++) {
    Penalty penalty = search.penalties[search.index_state(part, column)];
    change += compute_penalty_change(plan, penalty, sign * (float)search.get_weight(vertex, column), 0);
  }
  return change;
}

// A thread owns one column of one part. It raises the penalty weights of violated limits, multiplies the others by
// `decay`, and adds the violations to the status. With a `decay` of 0, the weights are set to their initial value.
__device__ inline void update_penalties(const Search& search, const Plan& plan, float decay) {
  const Settings& settings = search.settings;
  Status& status = search.status;
  for (i64 index = thread_index(); index < (i64)search.k * search.column_count; index += count_grid_threads()) {
    double deficit = search.limits[2 * index] - search.part_weights[index];
    double excess = search.part_weights[index] - search.limits[2 * index + 1];
    auto update = [&](const float& previous, double violation, double max_penalty) {
      float penalty = (float)settings.initial_penalty * plan.penalty_unit;
      if (decay) penalty = previous * (violation > 0 ? (float)settings.penalty_growth : decay);
      penalty = min(max(penalty, (float)settings.min_penalty * plan.penalty_unit), (float)max_penalty);
      if (violation > 0 && (!decay || penalty > previous))
        atomicMax(&status.max_raised_penalty, __float_as_uint(penalty));
      return penalty;
    };
    double max_deficit_penalty = min(settings.max_penalty, settings.max_deficit_penalty * settings.mean_degree);
    Penalty& state = search.penalties[index];
    state = Penalty{(float)excess, (float)deficit, update(state.excess_penalty, excess, settings.max_penalty),
                    update(state.deficit_penalty, deficit, max_deficit_penalty)};
    if (excess > 0) atomicAdd(&status.current_excess, excess);
    if (deficit > 0) {
      atomicAdd(&status.current_deficit, deficit);
      atomicMax(&status.max_deficit_saving,
                __float_as_uint(state.deficit_penalty * (1 + plan.curvature * state.deficit)));
    }
  }
}

// Sets the fields of the plan that follow from its round and its counts of stalled rounds.
__device__ inline void schedule_round(const Settings& settings, Plan& plan) {
  plan.is_rebalancing = plan.stalled_rounds >= settings.max_stalled_rounds;
  plan.max_loss_fraction = plan.is_rebalancing ? 0.0f : (float)settings.max_loss_fraction;
  double fraction = plan.round / max(settings.annealing_rounds - 1, 1.0);
  double temperature = (1 - fraction) * settings.initial_temperature + fraction * settings.final_temperature;
  plan.temperature = plan.round < settings.annealing_rounds ? (float)temperature : 0.0f;
}

// Whether the current state is at least as good as the best, as in `PartitionState.sort_key` with the score in place of
// the cut. If so, it is recorded.
__device__ inline bool keep_if_best(const Search& search, bool is_first) {
  Status& status = search.status;
  const Settings& settings = search.settings;
  double cut = status.twice_cut / 2, excess = status.current_excess, deficit = status.current_deficit, score = cut;
  if (settings.score != (int)CUT && cut > 0) {
    double first = cut / search.part_weights[0], second = cut / search.part_weights[1];
    score = settings.score == (int)WORSE_RATIO ? max(first, second) : first + second;
  }
  bool is_soft = settings.overload_penalty < infinity(), is_best;
  if (is_soft) score += settings.overload_penalty * (excess + deficit);
  if (!is_soft && excess != status.excess) is_best = excess < status.excess;
  else if (!is_soft && deficit != status.deficit) is_best = deficit < status.deficit;
  else is_best = score <= status.best_score;
  if (is_first || is_best)
    status.cut = cut, status.excess = excess, status.deficit = deficit, status.best_score = score;
  return is_first || is_best;
}

// One thread evaluates the state that the last round has left, and plans the next round. The round that is under way
// was planned before that state was known, but makes no move if the search turns out to be over.
__device__ inline void plan_next_round(const Search& search) {
  Status& status = search.status;
  const Settings& settings = search.settings;
  Plan plan = status.plan;
  double cut = status.twice_cut / 2, overload = status.current_excess + status.current_deficit;
  float raised_penalty = __uint_as_float(status.max_raised_penalty);
  plan.is_best = keep_if_best(search, plan.round == 0);
  if (plan.round == 0) status.last_improved_overload = infinity();
  if (plan.is_rebalancing) {
    if (overload < (1 - settings.min_overload_reduction) * status.last_improved_overload)
      plan.stalled_rebalancing_rounds = 0, status.last_improved_overload = overload;
    // A lower penalty weight need not be enough to move any vertex. Once no weight can rise, only chance can help.
    else if (raised_penalty >= settings.mean_degree || !raised_penalty)
      plan.stalled_rebalancing_rounds += raised_penalty ? 1 : 8;
    plan.is_done = overload == 0 || settings.overload_penalty * overload <= settings.min_improvement * cut ||
                   plan.stalled_rebalancing_rounds >= settings.max_stalled_rebalancing_rounds;
  } else if (plan.round <= settings.annealing_rounds ||
             cut < (1 - settings.min_improvement) * status.last_improved_cut) {
    plan.stalled_rounds = 0, status.last_improved_cut = cut;
  } else {
    plan.stalled_rounds++;
  }
  plan.round++;
  bool needs_interior = raised_penalty > settings.full_scan_penalty * settings.mean_degree;
  if (needs_interior && settings.distant_part_tries && !plan.full_scan_round) plan.full_scan_round = plan.round;
  schedule_round(settings, plan);
  status.next_plan = plan, status.is_done = plan.is_done;
}
