// The model's decision from one row's probabilities: the twin of Rule.apply in models/decision_rule.py.

const UNSURE = -1;

// Returns a class's position, or UNSURE. Under a `top` rule, `amongTop` says where the row ranks.
function decide(rule, p, amongTop = false) {
  const meets = (probability, bound) => probability >= bound * (1 - rule.tolerance);
  // models/probabilities.py: most_probable. The first class wins a tie to within rounding.
  const largest = (values, best = Math.max(...values)) => values.findIndex((x) => x >= best * (1 - rule.tie));
  const likeliest = (allowed) => largest(p.map((share, k) => (allowed(k) ? share : -1)));

  function byThresholds(bounds) {
    const met = (k) => bounds[k] !== null && meets(p[k], bounds[k]);
    if (p.some((_, k) => met(k))) {
      return largest(p.map((share, k) => (met(k) ? share / Math.max(bounds[k], 1e-300) : -1)));
    }
    return bounds.includes(null) ? likeliest((k) => bounds[k] === null) : UNSURE;
  }

  function byCosts(costs) {
    const expected = p.map((_, said) => p.reduce((total, share, k) => total + share * costs[k][said], 0));
    const scale = costs.flat().reduce((most, cost) => Math.max(most, Math.abs(cost)), 0);
    const least = Math.min(...expected) + rule.tolerance * scale;
    return expected.findIndex((cost) => cost <= least);
  }

  let chosen;
  if (rule.bounds) chosen = byThresholds(rule.bounds);
  else if (rule.costs) chosen = byCosts(rule.costs);
  else chosen = amongTop ? rule.topClass : likeliest((k) => k !== rule.topClass);
  return chosen !== UNSURE && meets(p[chosen], rule.minConfidence) ? chosen : UNSURE;
}
