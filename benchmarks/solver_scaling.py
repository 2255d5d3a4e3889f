"""The solver's time, to a gap of 1e-3, against the number of videos and the length of a shot."""

from benchmarks.solver_problems import data_folder, describe_clips, timed, videos_problem
from coloc_dist.solver import Paths, minimize

clips = describe_clips(data_folder(__doc__))


def solve(problem):
    domain = Paths(problem.candidates.counts, problem.edges)
    return minimize(problem.joint.H, problem.joint.c, domain, tol=1e-3)


solve(videos_problem(clips, 1, 2))  # compiles the kernels
for videos, length in (8, 100), (80, 100), (8, 1000), (1, 100), (1, 1000), (1, 10_000):
    problem = videos_problem(clips, videos, length)
    result, seconds = timed(solve, problem)
    _, product = timed(problem.joint.H.__matmul__, result.relaxed)
    print(
        f"{videos:2} videos of {length:5} frames, {len(result.relaxed):6} boxes:"
        f" {result.rounds} rounds, {seconds:5.2f} s, {1e3 * seconds / videos / length:.2f} ms/frame"
        f" (a product with H: {1e3 * product:.0f} ms)",
        flush=True,
    )
