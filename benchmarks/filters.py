"""The classical ways to sharpen an enlarged map. Each takes the photo, log depth and a radius."""

import cv2
import numpy as np


def toggle(_: np.ndarray, log_depth: np.ndarray, radius: int) -> np.ndarray:
    """The nearer of the window's least and greatest value, where those differ by 5%."""
    window = np.ones((2 * radius + 1,) * 2, np.uint8)
    low, high = cv2.erode(log_depth, window), cv2.dilate(log_depth, window)
    nearer = np.where(2 * np.exp(log_depth) < np.exp(low) + np.exp(high), low, high)
    return np.where(high - low > np.log(1.05), nearer, log_depth)


def guided(photo: np.ndarray, log_depth: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.guidedFilter(photo, log_depth, radius, 10)


def joint_bilateral(photo: np.ndarray, log_depth: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.jointBilateralFilter(
        photo.astype(np.float32), log_depth, 2 * radius + 1, 15, radius
    )


def weighted_median(photo: np.ndarray, log_depth: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.weightedMedianFilter(photo, log_depth, radius, sigma=15)


FILTERS = {
    "Guided filter": guided,
    "Joint bilateral": joint_bilateral,
    "Weighted median": weighted_median,
    "Toggle filter": toggle,
}
