"""The forward diffusion process, and conversions between prediction types."""

from dataclasses import dataclass, replace

from torch import Tensor

from noiseprobe.diffusion.schedules import Schedule


@dataclass(frozen=True)
class NoisedLatents:
    """Clean latents and noise, mixed as `latents = signal_scale * clean + noise_scale * noise`."""

    clean: Tensor
    noise: Tensor
    signal_scale: Tensor
    noise_scale: Tensor

    @staticmethod
    def from_timesteps(schedule: Schedule, clean: Tensor, noise: Tensor, timesteps: Tensor) -> "NoisedLatents":
        return NoisedLatents(clean, noise, *schedule.get_scales(timesteps, clean))

    @property
    def latents(self) -> Tensor:
        return self.signal_scale * self.clean + self.noise_scale * self.noise

    def get_target(self, prediction_type: str) -> Tensor:
        """Return the training target of a denoiser with `prediction_type`."""
        if prediction_type == "flow":
            return self.noise - self.clean
        if prediction_type == "epsilon":
            return self.noise
        return self.signal_scale * self.noise - self.noise_scale * self.clean

    def compute_noise_loss(self, output: Tensor, prediction_type: str) -> Tensor:
        """Return each image's mean squared error in the noise, which is comparable across prediction types."""
        error = output - self.get_target(prediction_type)
        return (error if prediction_type == "epsilon" else self.signal_scale * error).square().mean(dim=(1, 2, 3))

    def decompose_prediction(self, latents: Tensor, output: Tensor, prediction_type: str) -> "NoisedLatents":
        """Return the clean latents and the noise implied by the denoiser's `output` for `latents` at these scales."""
        if prediction_type == "epsilon":
            return replace(self, clean=(latents - self.noise_scale * output) / self.signal_scale, noise=output)
        if prediction_type == "flow":
            return replace(self, clean=latents - self.noise_scale * output, noise=latents + self.signal_scale * output)
        clean = self.signal_scale * latents - self.noise_scale * output
        noise = self.noise_scale * latents + self.signal_scale * output
        return replace(self, clean=clean, noise=noise)
