# The paper's setup on MS-COCO (its Table 10). It needs Stable Diffusion's weights and a GPU, and has not been run.
base: CompVis/stable-diffusion-v1-4
images: {development: 5000, reporting: 5000}
training: {resolution: 512, batch_size: 1, learning_rate: 1.0e-4, steps: 150000}
targets:
  augment: {defense: augment}
  heavy: {}
  ss-e: {defense: ss-e, ss_threshold: 4}
  ss-e+augment: {defense: ss-e+augment, ss_threshold: 4}
audit: {extractor: facebook/deit-base-distilled-patch16-384}
