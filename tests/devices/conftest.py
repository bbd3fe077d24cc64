from tests.devices.bench import bench, phone

__all__ = ["bench", "phone"]
