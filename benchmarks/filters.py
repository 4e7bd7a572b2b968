"""The classical ways to sharpen an enlarged map. Each takes the photo, log depth and a radius."""

import cv2
import numpy as np


def toggle(_: np.ndarray, level: np.ndarray, radius: int) -> np.ndarray:
    """The nearer of the window's least and greatest value, where those differ by 5%."""
    window = np.ones((2 * radius + 1,) * 2, np.uint8)
    low, high = cv2.erode(level, window), cv2.dilate(level, window)
    nearer = np.where(2 * np.exp(level) < np.exp(low) + np.exp(high), low, high)
    return np.where(high - low > np.log(1.05), nearer, level)


def guided(photo: np.ndarray, level: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.guidedFilter(photo, level, radius, 10)


def joint_bilateral(photo: np.ndarray, level: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.jointBilateralFilter(
        photo.astype(np.float32), level, 2 * radius + 1, 15, radius
    )


def weighted_median(photo: np.ndarray, level: np.ndarray, radius: int) -> np.ndarray:
    return cv2.ximgproc.weightedMedianFilter(photo, level, radius, sigma=15)


FILTERS = {
    "Guided filter": guided,
    "Joint bilateral": joint_bilateral,
    "Weighted median": weighted_median,
    "Toggle filter": toggle,
}
