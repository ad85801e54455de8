"""Write the default simulated panel, and the truth behind it."""

from pathlib import Path

import flockcast as fc


def main() -> None:
    simulation, folder = fc.datasets.simulate(), Path(__file__).parent
    simulation.frame.to_parquet(folder / "simulated.parquet", index=False, compression="zstd")
    simulation.truth.to_csv(folder / "simulated_truth.csv", index=False)


if __name__ == "__main__":
    main()
