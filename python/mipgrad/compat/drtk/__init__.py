"""DRTK's rendering pipeline and its texture sampler, on the CPU and CUDA."""

from mipgrad.compat.drtk import utils
from mipgrad.compat.drtk._left_out import left_out
from mipgrad.compat.drtk._rasterizer import (
    edge_grad_estimator,
    interpolate,
    rasterize,
    rasterize_with_depth,
    render,
)
from mipgrad.compat.drtk._texture import mipmap_grid_sample
from mipgrad.compat.drtk._transform import transform, transform_with_v_cam
from mipgrad.compat.drtk._uv_derivative import screen_space_uv_derivative

__all__ = [
    "edge_grad_estimator",
    "interpolate",
    "mipmap_grid_sample",
    "rasterize",
    "rasterize_with_depth",
    "render",
    "screen_space_uv_derivative",
    "transform",
    "transform_with_v_cam",
    "utils",
]

__getattr__ = left_out(
    "drtk",
    "FilterOptions FilterType downsample edge_grad_estimator_ref filter grid_scatter "
    "grid_scatter_ref interpolate_ref interpolation_matrix interpolation_normal_matrix "
    "low_pass_filter make_resampling_kernel mipmap_grid_sample_ref msi render_ref "
    "resample_filter upsample",
)
