"""D-COACH (Pérez-Dattari, Celemin, Ruiz-del-Solar and Kober, 2018 and 2019)."""
