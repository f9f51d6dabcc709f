"""What the MILP takes from PuLP and HiGHS: statuses, the clock and threads."""

import time
from concurrent.futures import ThreadPoolExecutor

import highspy
import pulp
import pytest

import xaikit as xk


@pytest.mark.parametrize(
    ("status", "expected"),
    [("NotSolved", "not_found"), ("Undefined", "not_found"), ("TimeLimit", "not_found"), ("Infeasible", "infeasible")],
)
def test_only_a_solvers_proof_makes_a_row_infeasible(loan, status, expected):
    class Reporting(pulp.LpSolver):
        def actualSolve(self, lp):
            return pulp.LpSolveStats(status=pulp.LpSolveStatus[status])

    ordce, X = loan
    assert ordce.explain(X.iloc[0], solver=Reporting()).status == expected


def test_a_plan_within_a_solvers_gap_is_not_optimal(loan):
    ordce, X = loan
    best, rough = ordce.explain_many(X[:6]), ordce.explain_many(X[:6], solver=pulp.HiGHS(msg=False, gapRel=0.9))
    dearer = [(one, other) for one, other in zip(rough, best, strict=True) if one.objective > other.objective + 1e-6]
    assert dearer and all(one.status == "feasible" and one.lower_bound <= other.objective for one, other in dearer)
    with pytest.raises(ValueError, match="mip=False"):
        ordce.explain(X.iloc[0], solver=pulp.HiGHS(mip=False))


@pytest.mark.parametrize("weight", [1e-7, 1e-12])
def test_tiny_costs_are_not_lost_in_the_solvers_tolerance(loan, weight):
    ordce = xk.OrdCE(loan[0].model, cost=dict.fromkeys(loan[1], weight))
    for _, x in loan[1][:3].iterrows():
        plan = ordce.explain(x, gamma=0, solver="milp")
        expected = xk.OrdCE(loan[0].model, cost=dict.fromkeys(loan[1], 1)).explain(x, gamma=0).objective
        assert (plan.status, plan.objective / weight) == ("optimal", pytest.approx(expected))


def test_a_plan_is_kept_unproved_if_time_runs_out_in_its_own_units(loan):
    class Tiring(pulp.HiGHS):
        solves = 0

        def actualSolve(self, lp, **options):
            self.solves += 1
            stopped = pulp.LpSolveStats(status=pulp.LpSolveStatus.TimeLimit)
            return super().actualSolve(lp, **options) if self.solves == 1 else stopped

    ordce, solver = xk.OrdCE(loan[0].model, cost=dict.fromkeys(loan[1], 1e-7)), Tiring(msg=False)
    plan = ordce.explain(loan[1].iloc[0], gamma=0, solver=solver)
    assert (solver.solves, plan.status, plan.lower_bound) == (2, "feasible", 0) and xk.verify(plan)


def test_the_time_spent_loading_the_program_counts(loan, monkeypatch):
    ordce, X = loan
    now, limits, load, start = [0.0], [], pulp.HiGHS.buildSolverModel, highspy.Highs.startSolve

    def slow_load(*arguments, **options):
        now[0] += 25
        return load(*arguments, **options)

    def noting_limit(highs):
        limits.append(highs.getOptions().time_limit)
        return start(highs)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(pulp.HiGHS, "buildSolverModel", slow_load)
    monkeypatch.setattr(highspy.Highs, "startSolve", noting_limit)
    ordce.explain(X.iloc[0], solver="milp", time_limit=100)
    assert limits[0] == 75


def test_writing_the_program_stops_at_the_deadline(loan, monkeypatch):
    ordce, X = loan
    variables, add = [], pulp.LpProblem.add_variable

    def slow_add(*arguments):
        variables.append(add(*arguments))
        return variables[-1]

    monkeypatch.setattr(time, "perf_counter", lambda: float(len(variables)))
    monkeypatch.setattr(pulp.LpProblem, "add_variable", slow_add)
    assert ordce.explain(X.iloc[0], solver="milp", time_limit=10).status == "not_found"
    assert len(variables) == 11


def test_threads_can_share_the_solver(loan):
    ordce, X = loan
    with ThreadPoolExecutor(2) as threads:
        plans = list(threads.map(lambda i: ordce.explain(X.iloc[i], solver="milp"), range(6)))
    assert [plan.objective for plan in plans] == pytest.approx([plan.objective for plan in ordce.explain_many(X[:6])])
