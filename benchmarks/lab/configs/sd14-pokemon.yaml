# The paper's setup on Pokémon (its Table 10). It needs Stable Diffusion's weights and a GPU, and has not been run.
base: CompVis/stable-diffusion-v1-4
images: {reporting: 833}  # The whole dataset, which leaves no images for a shadow model
training: {resolution: 512, batch_size: 1, learning_rate: 1.0e-4, steps: 15000}
targets:
  augment: {defense: augment}
audit: {extractor: facebook/deit-base-distilled-patch16-384}
