"""Of DRTK's utilities, the projection."""

from mipgrad.compat.drtk._left_out import left_out
from mipgrad.compat.drtk._transform import project_points

__all__ = ["project_points"]

__getattr__ = left_out(
    "drtk.utils",
    "DISTORTION_MODES face_dpdt face_info index load_torch_ops project_points_grad vert_binormals "
    "vert_normals",
)
