"""ECFNet (Li, Ding, Wang, Tang and Li): sharpen a frozen model by showing it the edges."""
