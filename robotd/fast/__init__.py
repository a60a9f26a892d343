"""SmolVLA at less cost: the same weights, pictures and denoising steps."""
