"""WorkBench's mail and calendar tasks (Styles et al. 2024, MIT), on real servers."""
