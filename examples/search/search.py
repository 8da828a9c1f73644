"""Find the launch angle and spin that carry a ball farthest through air, with one job for each throw."""

import math
from concurrent.futures import as_completed
from itertools import product

import kuntur

SPEED = 40.0  # m/s
GRAVITY, DRAG, LIFT = 9.81, 0.006, 0.004


def distance(degrees, spin):
    """Backspin lifts the ball, and adds to its drag."""
    x, y, step = 0.0, 0.0, 0.0005
    vx, vy = SPEED * math.cos(math.radians(degrees)), SPEED * math.sin(math.radians(degrees))
    while y >= 0:
        speed, drag = math.hypot(vx, vy), DRAG * (1 + 0.3 * spin**2)
        ax = -speed * (drag * vx + LIFT * spin * vy)
        ay = -speed * (drag * vy - LIFT * spin * vx) - GRAVITY
        vx, vy = vx + ax * step, vy + ay * step
        x, y = x + vx * step, y + vy * step
    return x


def search(executor):
    """Each round tries a grid around the best throw so far, at half the last round's spacing."""
    degrees, spin, spacing = 35.0, 1.0, 1.0
    for _ in range(3):
        grid = product((-16, 0, 16), (-0.6, 0, 0.6))
        throws = [(degrees + spacing * turn, spin + spacing * twist) for turn, twist in grid]
        futures = {executor.submit(distance, *throw): throw for throw in throws}
        metres, (degrees, spin) = max((done.result(), futures[done]) for done in as_completed(futures))
        print(f"{metres:.1f} m at {degrees:.1f} degrees, with a spin of {spin:.2f}")
        spacing /= 2


if __name__ == "__main__":
    with kuntur.Executor(request_memory="64 MB") as executor:
        search(executor)
