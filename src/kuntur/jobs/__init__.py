"""What every part agrees on about a job: its codes, its id, its arguments."""
