# The paper's setup on text-to-image-2M (its Table 10). It needs Stable Diffusion's weights and a GPU, and has not been run.
base: CompVis/stable-diffusion-v1-4
images: {development: 1000, reporting: 1000}
training: {resolution: 512, batch_size: 1, learning_rate: 1.0e-4, steps: 30000}
targets:
  augment: {defense: augment}
audit: {extractor: facebook/deit-base-distilled-patch16-384}
